#include "process/shared_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <thread>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "process/live_process.h"
#include "process/procfs.h"
#include "process/resident.h"

namespace livebytes {
namespace {

constexpr int kDeepestFolder = 32;
constexpr std::size_t kMaxSegmentListBytes = 16 << 20;

bool is_segment(std::string_view name) { return name.starts_with("SYSV") && name.size() == 12; }
bool is_unlisted(std::string_view name) { return is_segment(name) || name.starts_with("memfd:") || name == "dev/zero"; }

bool is_unlisted_path(std::string_view path) { return path.starts_with('/') && is_unlisted(path.substr(1)); }

std::string name_of_path(std::string_view path, std::uint64_t inode) {
  return is_unlisted_path(path) ? name_of_unlisted_file(path.substr(1), inode) : std::string(path);
}

constexpr std::uint64_t kBlockBytes = 512;

dev_t device_of(const struct statx& status) { return makedev(status.stx_dev_major, status.stx_dev_minor); }

// Of the tmpfs that has memfds and shared anonymous memory.
dev_t unlisted_device() {
  static const dev_t device = [] {
    struct stat status {};
    fstat(UniqueFd(memfd_create("", MFD_CLOEXEC)).get(), &status);
    return status.st_dev;
  }();
  return device;
}

// For a link of /proc's. A network file system or FUSE must not be asked anything, as it could block.
std::optional<struct statx> status_if_in_tmpfs(const std::string& link, std::span<const Mount> mounts) {
  struct statx status {};
  if (statx(AT_FDCWD, link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_BLOCKS, &status) != 0 ||
      !S_ISREG(status.stx_mode))
    return std::nullopt;
  const auto has_it = [&](const Mount& mount) { return mount.device == device_of(status) && mount.type == "tmpfs"; };
  return device_of(status) == unlisted_device() || std::ranges::any_of(mounts, has_it) ? std::optional(status)
                                                                                       : std::nullopt;
}

bool passes_through(std::string_view path, const Mount& mount) {
  return mount.folder == "/" || path == mount.folder || path.starts_with(mount.folder + "/");
}

// The device of the tmpfs that a path leads into, if it does.
std::optional<dev_t> tmpfs_at(std::string_view path, std::span<const Mount> mounts) {
  if (path.starts_with("[anon_shmem:") || is_unlisted_path(path)) return unlisted_device();
  const Mount* deepest = nullptr;
  for (const Mount& mount : mounts) {
    if (passes_through(path, mount) && (!deepest || mount.folder.size() >= deepest->folder.size())) deepest = &mount;
  }
  return path.starts_with('/') && deepest && deepest->type == "tmpfs" ? std::optional(deepest->device) : std::nullopt;
}

bool can_block(const Mount& mount) {
  return contains_any(mount.type, {"fuse", "nfs", "cifs", "smb", "ceph", "lustre", "afs", "autofs"});
}

// A container's /dev is a tmpfs, and a GPU's memory is mapped from there.
bool is_device(std::string_view path) {
  return path.starts_with("/dev/") && !path.starts_with("/dev/shm/") && path != "/dev/zero";
}

std::uint64_t ipc_namespace_of(int tid) {
  struct stat status {};
  return stat(proc_path(tid, "ns/ipc").c_str(), &status) == 0 ? status.st_ino : 0;
}

SharedFileId segment_id(std::uint64_t ipc_namespace, std::uint64_t id) { return {0, ipc_namespace << 32 | id}; }

}  // namespace

std::string name_of_unlisted_file(std::string_view name, std::uint64_t inode) {
  if (is_segment(name)) return fmt::format("System V segment {}", inode);
  return name == "dev/zero" ? "shared anonymous memory" : std::string(name);
}

std::string name_of_mapped_file(const Mapping& mapping) { return name_of_path(mapping.path, mapping.inode); }

std::map<std::uint64_t, std::uint64_t> parse_segments(std::string_view text) {
  constexpr std::size_t kId = 1;
  constexpr std::size_t kResident = 14;
  constexpr std::size_t kSwapped = 15;
  std::map<std::uint64_t, std::uint64_t> segments;
  while (!text.empty()) {
    std::vector<std::optional<std::uint64_t>> fields;
    for (std::string_view line = trim(take_field(text, '\n')); !line.empty(); line = trim(line))
      fields.push_back(parse_number<std::uint64_t>(take_field(line, ' ')));
    if (const auto id = fields.size() > kSwapped ? fields[kId] : std::nullopt)
      segments[*id] = fields[kResident].value_or(0) + fields[kSwapped].value_or(0);
  }
  return segments;
}

const SharedFiles& SharedFileReader::segments_of(int tid) {
  const std::uint64_t space = ipc_namespace_of(tid);
  const auto [entry, is_new] = segments_.try_emplace(space);
  SharedFiles& files = entry->second;
  if (!is_new) return files;
  // The list is that of the reader's namespace, which one thread can change for itself.
  std::thread([&] {
    const UniqueFd theirs(open(proc_path(tid, "ns/ipc").c_str(), O_RDONLY | O_CLOEXEC));
    if (space != ipc_namespace_of(getpid()) && setns(theirs.get(), CLONE_NEWIPC) != 0) return;
    const auto text = read_file("/proc/sysvipc/shm", kMaxSegmentListBytes);
    for (const auto& [id, bytes] : parse_segments(text ? std::string_view(*text) : ""))
      files[segment_id(space, id)] = {name_of_unlisted_file("SYSV00000000", id), bytes};
  }).join();
  return files;
}

void SharedFileReader::add_mapped(int tid, SharedFiles& files) {
  const LiveProcess process(tid);
  const std::vector<Mount> mounts = read_mounts(tid);
  const auto mappings = process.mappings();
  for (const Mapping& mapping : mappings ? std::span<const Mapping>(*mappings) : std::span<const Mapping>()) {
    const auto device = tmpfs_at(mapping.path, mounts);
    if (!device || is_device(mapping.path)) continue;
    SharedFileId id{*device, mapping.inode};
    if (is_segment(std::string_view(mapping.path).substr(1))) {
      id = segment_id(ipc_namespace_of(tid), mapping.inode);
      if (const auto listed = segments_of(tid).find(id); listed != segments_of(tid).end()) files.insert(*listed);
    } else if (const auto file = process.open_file(mapping)) {
      if (const auto status = status_if_in_tmpfs(path_of_descriptor(file->get()), mounts))
        files.try_emplace({device_of(*status), status->stx_ino},
                          SharedFile{name_of_mapped_file(mapping), status->stx_blocks * kBlockBytes});
      continue;
    } else if (!mapping.shared) {
      continue;
    }
    SharedFile& file = files.try_emplace(id, SharedFile{name_of_mapped_file(mapping), 0, true}).first->second;
    if (const auto bytes = file.is_at_least ? estimate_resident_bytes(process, {{mapping.start, mapping.end}}) : 0)
      file.bytes += *bytes;
  }
}

SharedFiles SharedFileReader::used_by(int tid) {
  SharedFiles files;
  const std::vector<Mount> mounts = read_mounts(tid);
  for (const int descriptor : numbered_entries(proc_path(tid, "fd"))) {
    const std::string link = proc_path(tid, fmt::format("fd/{}", descriptor));
    std::error_code gone;
    const std::string target = std::filesystem::read_symlink(link, gone);
    const std::string path = without_deleted_mark(target);
    const auto status = tmpfs_at(path, mounts) ? status_if_in_tmpfs(link, mounts) : std::nullopt;
    if (!status) continue;
    const std::string name = name_of_path(path, status->stx_ino);
    files[{device_of(*status), status->stx_ino}] = {name == path ? target : name, status->stx_blocks * kBlockBytes};
  }
  add_mapped(tid, files);
  return files;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as kDeepestFolder
void SharedFileReader::add_folder(int folder, const std::string& path, dev_t device, int depth, SharedFiles& files) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(folder), closedir);
  if (!entries) return static_cast<void>(close(folder));
  for (const dirent* entry = nullptr; entries_left_ != 0 && (entry = readdir(entries.get())) != nullptr;) {
    --entries_left_;
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || (entry->d_type != DT_REG && entry->d_type != DT_DIR)) continue;
    // Neither a link nor a mount may lead the walk elsewhere.
    open_how how{.flags = static_cast<__u64>(O_CLOEXEC | (entry->d_type == DT_DIR ? O_DIRECTORY : O_PATH)),
                 .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    UniqueFd child(static_cast<int>(syscall(SYS_openat2, folder, entry->d_name, &how, sizeof(how))));
    struct stat status {};
    if (!child || fstat(child.get(), &status) != 0 || status.st_dev != device) continue;
    const std::string child_path = fmt::format("{}/{}", path, name);
    if (S_ISREG(status.st_mode))
      files[{device, status.st_ino}] = {child_path, static_cast<std::uint64_t>(status.st_blocks) * kBlockBytes};
    if (S_ISDIR(status.st_mode) && depth < kDeepestFolder)
      add_folder(dup(child.get()), child_path, device, depth + 1, files);
  }
}

SharedFiles SharedFileReader::seen_by(int tid) {
  SharedFiles files;
  if (listed_.emplace(0, std::to_string(ipc_namespace_of(tid))).second) files = segments_of(tid);
  const UniqueFd root(open(proc_path(tid, "root").c_str(), O_PATH | O_CLOEXEC));
  const std::vector<Mount> mounts = read_mounts(tid);
  std::vector<Mount> remote;
  std::ranges::copy_if(mounts, std::back_inserter(remote), can_block);
  for (const Mount& mount : mounts) {
    const auto is_on_the_way = [&](const Mount& other) { return passes_through(mount.folder, other); };
    if (mount.type != "tmpfs" || std::ranges::any_of(remote, is_on_the_way) ||
        !listed_.emplace(mount.device, mount.root).second)
      continue;
    open_how how{.flags = O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    const int folder = static_cast<int>(syscall(SYS_openat2, root.get(), mount.folder.c_str(), &how, sizeof(how)));
    if (folder >= 0) add_folder(folder, mount.folder == "/" ? "" : mount.folder, mount.device, 0, files);
  }
  return files;
}

}  // namespace livebytes
