#include "process/live_process.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.h"
#include "process/procfs.h"

namespace livebytes {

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

Result<bool> LiveProcess::is_present(std::uint64_t address) const {
  constexpr int kPresentBit = 63;
  std::uint64_t entry = 0;
  LB_TRY(
      read_at(LB_TRY(open_once(pagemap_, "pagemap")), address / getpagesize() * sizeof(entry), &entry, sizeof(entry)));
  return entry >> kPresentBit != 0;
}

// Not process_vm_readv, which makes the process copy every page that it has shared since a fork.
Status LiveProcess::read(std::uint64_t address, std::span<std::uint8_t> bytes) const {
  const std::uint64_t page = getpagesize();
  for (std::uint64_t at = address; at - address < bytes.size(); at += page - at % page) {
    if (!LB_TRY(is_present(at))) return Error(fmt::format("the page at {:#x} is not in memory", at));
  }
  return read_at(LB_TRY(open_once(memory_, "mem")), address, bytes.data(), bytes.size());
}

}  // namespace livebytes
