// Reading a process tells what is there, and brings nothing into memory.
#include "process/live_process.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "process/resident.h"

namespace livebytes {
namespace {

TEST(LiveProcess, ReadsPresentPagesAndRefusesToTouchOthers) {
  const std::uint64_t page = getpagesize();
  auto* bytes =
      static_cast<std::uint8_t*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto start = reinterpret_cast<std::uint64_t>(bytes);
  bytes[page - 1] = 42;
  const LiveProcess self(getpid());

  std::array<std::uint8_t, 2> copy{};
  ASSERT_TRUE(self.read(start + page - 2, copy));
  EXPECT_EQ(copy[1], 42);
  EXPECT_FALSE(self.read(start + page - 1, copy));
  EXPECT_EQ(*estimate_resident_bytes(self, {{start, start + 2 * page}}), page);

  const std::vector<Mapping> mappings = self.mappings().take();
  const auto mapping = std::ranges::find(mappings, start, &Mapping::start);
  ASSERT_NE(mapping, mappings.end());
  EXPECT_TRUE(mapping->readable && mapping->writable && mapping->shared && !mapping->executable);
  munmap(bytes, 2 * page);
}

}  // namespace
}  // namespace livebytes
