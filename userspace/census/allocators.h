// Runs every finder on a process, and tells which of its allocators none of them reads.
#pragma once

#include "census/modules.h"
#include "heaps/glibc.h"
#include "model/objects.h"

namespace livebytes {

// Gives each block of an exact trace's table to the sink.
using BlockLister = std::function<Status(BlockSink&)>;

struct Heaps {
  std::vector<Heap> found;
  RangeSet territory;  // of them all, with the pools
  RangeSet pools;      // pymalloc's
  std::uint64_t pool_bytes = 0;
  std::optional<AllocatorAccount> account;
  std::vector<Warning> warnings;
  bool has_every_block = true;
};

class Allocators {
 public:
  // `lister` may be empty.
  Allocators(Modules& modules, BlockLister lister) : modules_(modules), lister_(std::move(lister)) {}

  Heaps find(Memory& memory, BlockSink& sink, bool stands_still, bool has_python);

 private:
  // What the process's files tell.
  struct Signs {
    bool has_jemalloc = false;
    bool has_glibc = false;
    bool is_go = false;  // so it needs no malloc
    std::string other;   // a file that has some other malloc
    AddressRange other_range;
  };

  Signs read_signs();
  void add_unread(const std::string& what, BlockSink& sink, Heaps& heaps) const;

  Modules& modules_;
  BlockLister lister_;
  GlibcFinder glibc_;
  std::optional<Signs> signs_;
};

}  // namespace livebytes
