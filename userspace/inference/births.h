// What the probes have seen of the making of blocks.
#pragma once

#include <functional>
#include <unordered_map>

#include "abi/fingerprint.h"
#include "base/error.h"
#include "model/snapshot.h"

namespace livebytes {

// It depends on the frames alone, so that a stack has the same in every window.
enum class MakerId : std::uint64_t {};

// A stack that allocates.
struct Maker {
  MakerId id{};
  std::shared_ptr<const Frames> frames;
  bool complete = true;
};
using MakerRef = std::shared_ptr<const Maker>;

MakerRef make_maker(std::shared_ptr<const Frames> frames, bool complete);

struct Birth {
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // as requested
  Duration time{};         // by the monotonic clock, as are all times here
  double weight = 1;       // the blocks that it stands for
  MakerRef maker;
  std::optional<lb_fingerprint> fingerprint;
  bool maker_frees = false;   // in this window, its maker freed most of what it made
  std::uint8_t type_tag = 0;  // for a Python object, whose size is its block's
  StackId stack{};            // its row, if its table is still open
};

struct WindowFigures {
  Duration start{};
  Duration end{};
  Duration probes{};            // what they cost the process
  std::int64_t net_blocks = 0;  // allocations less frees, those of older blocks too
  bool is_whole = true;         // it passed over no size
};

// The blocks that were live as a window closed.
struct WindowBirths : WindowFigures {
  std::vector<Birth> births;
};

// Visits the blocks of a table that is still open, which therefore are live. It may be called on any thread.
using BirthLister = std::function<Status(const std::function<void(const Birth&)>&)>;

// What further windows should look for.
struct Sought {
  std::uint64_t sizes = 0;    // a bit for each lb_size_class
  std::uint64_t objects = 0;  // a bit for each lb_object_class

  [[nodiscard]] bool empty() const { return sizes == 0 && objects == 0; }
};

// The Python objects of an open table that a census has found alive, with their parts.
struct LiveObjects {
  struct Sum {
    double bytes = 0, count = 0;
    Duration age{};
  };

  std::unordered_map<StackId, Sum> by_stack;
  double explained_bytes = 0;  // of the pools' blocks
  std::uint64_t pool_bytes = 0;
};

}  // namespace livebytes
