#include "process/live_process.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <bit>
#include <thread>

#include "base/files.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

PageState state_in(std::uint64_t pagemap_entry) {
  constexpr std::uint64_t kPresent = 1ULL << 63;
  constexpr std::uint64_t kSwapped = 1ULL << 62;
  constexpr std::uint64_t kFileOrShared = 1ULL << 61;
  constexpr std::uint64_t kGuard = 1ULL << 58;  // it shows as swapped too
  if (pagemap_entry & kPresent) return pagemap_entry & kFileOrShared ? PageState::kOfFile : PageState::kOwn;
  return (pagemap_entry & (kSwapped | kGuard)) == kSwapped ? PageState::kSwapped : PageState::kAbsent;
}

bool looks_swapped(std::uint64_t pagemap_entry) { return state_in(pagemap_entry) == PageState::kSwapped; }

}  // namespace

Result<std::vector<Mapping>> LiveProcess::mappings() const {
  constexpr std::size_t kMaxMapsBytes = 256 << 20;
  return parse_maps(LB_TRY(read_file(proc_path(tid_, "maps"), kMaxMapsBytes)));
}

Result<UniqueFd> LiveProcess::open_file(const Mapping& mapping) const {
  auto file = open_regular_file(proc_path(tid_, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end)));
  if (file) return file;
  // map_files needs a capability that a sidecar may lack. A path serves as long as it still names the same file.
  const auto is_mapped = [&](const Result<UniqueFd>& candidate) {
    struct stat status {};
    return candidate && fstat(candidate->get(), &status) == 0 && status.st_ino == mapping.inode;
  };
  if (auto by_path = open_regular_file_in(root(), mapping.path); is_mapped(by_path)) return by_path;
  if (auto program = open_regular_file(proc_path(tid_, "exe")); is_mapped(program)) return program;
  return file.error().with_hint("a replaced or deleted library can be read only with CAP_CHECKPOINT_RESTORE");
}

std::string LiveProcess::root() const { return proc_path(tid_, "root"); }

Result<int> LiveProcess::open_once(UniqueFd& file, std::string_view name) const {
  if (!file) file = LB_TRY(open_regular_file(proc_path(tid_, name)));
  return file.get();
}

Status LiveProcess::read_pagemap(std::uint64_t first, std::span<std::uint64_t> entries) const {
  return read_at(LB_TRY(open_once(pagemap_, "pagemap")), first * sizeof(entries[0]), entries.data(),
                 entries.size_bytes());
}

// A page shows as swapped while the kernel moves it, as compaction does on any machine. So does one that a device
// holds, which a read would fetch; only waiting tells them apart.
Status LiveProcess::await_migrations(std::uint64_t first, std::span<std::uint64_t> entries) const {
  constexpr Duration kLongestMigration = std::chrono::seconds(1);
  if (has_waited_in_vain_ || std::ranges::none_of(entries, looks_swapped)) return {};
  has_waited_in_vain_ = LB_TRY(read_status(tid_)).swapped_bytes != 0;
  const Duration deadline = monotonic_now() + kLongestMigration;
  std::vector<std::uint64_t> later(entries.size());
  while (!has_waited_in_vain_ && std::ranges::any_of(entries, looks_swapped)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    has_waited_in_vain_ = monotonic_now() > deadline;
    LB_TRY(read_pagemap(first, later));
    for (std::size_t index = 0; index < entries.size(); ++index) {
      if (looks_swapped(entries[index])) entries[index] = later[index];
    }
  }
  return {};
}

Status LiveProcess::survey(std::uint64_t address, std::span<PageState> pages) const {
  static const std::uint64_t per_entry = getpagesize() / kPageBytes;
  const std::uint64_t first = address / kPageBytes;
  std::vector<std::uint64_t> entries((first % per_entry + pages.size() + per_entry - 1) / per_entry);
  LB_TRY(read_pagemap(first / per_entry, entries));
  LB_TRY(await_migrations(first / per_entry, entries));
  const int shift = std::countr_zero(per_entry);
  for (std::size_t page = 0; page < pages.size(); ++page)
    pages[page] = state_in(entries[((first & (per_entry - 1)) + page) >> shift]);
  return {};
}

// Not process_vm_readv, which makes the process copy every page that it has shared since a fork.
Status LiveProcess::read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const {
  return read_at(LB_TRY(open_once(memory_, "mem")), address, bytes.data(), bytes.size());
}

}  // namespace livebytes
