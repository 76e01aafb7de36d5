// For tables that are read at random, where fewer pages mean fewer misses of the TLB.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "heaps/memory.h"

namespace livebytes {

template <typename T>
void reserve_in_huge_pages(std::vector<T>& items, std::size_t count) {
  items.reserve(count);
  const auto start = reinterpret_cast<std::uint64_t>(items.data());
  const AddressRange pages{round_up(start, getpagesize()), round_down(start + count * sizeof(T), getpagesize())};
  if (pages.start < pages.end) madvise(reinterpret_cast<void*>(pages.start), pages.size(), MADV_HUGEPAGE);
}

}  // namespace livebytes
