// Names the line that is to blame for each row. That is slow beside the rules, so names last from one snapshot to the
// next.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "model/names.h"
#include "model/snapshot.h"

namespace livebytes {

// "remember (cache.cpp:12)" or "train.py:8", with any labels but its file or slab cache, of which a line may have many.
std::string line_name(const Stack& row, FrameNames& names);
// Native code often allocates a block on one line and fills it on the next, so this names the function alone.
std::string filling_place(const Stack& row, FrameNames& names);

class LineNames {
 public:
  // Equal texts have one address.
  struct Named {
    const std::string* line = nullptr;
    const std::string* place = nullptr;
  };

  // Not for a window's rows, whose ids are not their own.
  Named of(const Stack& row, FrameNames& names);
  // Forgets them all once most are of rows that have gone.
  void trim_for(std::size_t rows);

 private:
  struct Entry {
    std::shared_ptr<const Frames> frames;  // a row's are replaced when JIT names arrive
    Named named;
  };

  std::unordered_map<StackId, Entry> rows_;
  std::unordered_set<std::string> texts_;
};

}  // namespace livebytes
