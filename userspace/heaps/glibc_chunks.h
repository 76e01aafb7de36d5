// Walks the chunks of glibc's heaps, header by header. Where one makes no sense, it skips to the next run that does.
#pragma once

#include "heaps/glibc_lists.h"

namespace livebytes::glibc {

class ChunkWalker {
 public:
  ChunkWalker(Memory& memory, BlockSink& sink, Heap& heap, FreeLists& lists, Layout layout)
      : memory_(memory), sink_(sink), heap_(heap), lists_(lists), layout_(layout) {}

  void walk(const Arena& arena, AddressRange run);
  // For a scattered arena: the run that begins at a page, if one does and it ends properly before `limit`.
  std::optional<AddressRange> run_at(const Arena& arena, std::uint64_t start, std::uint64_t limit);

 private:
  struct Header {
    std::uint64_t size_before = 0;  // if that chunk is free
    std::uint64_t word = 0;
  };
  enum class Shape : std::uint8_t { kBad, kChunk, kTop, kFence };

  Header header_at(std::uint64_t chunk);
  Header glance_at(std::uint64_t chunk);
  Shape shape_of(std::uint64_t chunk, Header header);
  bool is_top(std::uint64_t chunk, std::uint64_t end);
  std::uint64_t walk_from(std::uint64_t chunk);
  void add_in_use(std::uint64_t chunk, std::uint64_t size, bool is_cached);
  void note_bad_header(std::uint64_t chunk);
  bool begins_a_run(std::uint64_t chunk, Header header);
  std::uint64_t next_run_from(std::uint64_t chunk);

  Memory& memory_;
  BlockSink& sink_;
  Heap& heap_;
  FreeLists& lists_;
  const Layout layout_;
  const Arena* arena_ = nullptr;
  AddressRange run_;
  // Each takes two system calls, and hostile memory could ask for one at every address.
  int glances_left_ = 200'000;
};

}  // namespace livebytes::glibc
