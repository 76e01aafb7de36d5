#include "recording/rotation.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "base/output_file.h"
#include "base/text.h"
#include "recording/recorder.h"

namespace livebytes {
namespace {

// SQLite's own locks lie at 1 GiB, so one on the first byte is in nobody's way.
struct flock first_byte(short kind) {
  return {.l_type = kind, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
}

UniqueFd open_for_lock(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

std::filesystem::path with_stamp(std::filesystem::path path, const std::string& stamp) {
  return path.replace_filename(path.stem().string() + "-" + stamp + path.extension().string());
}

}  // namespace

UniqueFd mark_as_being_written(const std::string& path) {
  UniqueFd file = open_for_lock(path);
  struct flock lock = first_byte(F_RDLCK);
  fcntl(file.get(), F_OFD_SETLK, &lock);
  return file;
}

Status check_not_being_written(const std::string& path) {
  struct flock lock = first_byte(F_WRLCK);
  if (fcntl(open_for_lock(path).get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return {};
  return Error("another livebytes is writing " + printable(path)).with_hint("stop it, or give -o another name");
}

Result<std::optional<std::string>> rotate_recording(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return std::optional<std::string>();
  LB_TRY(check_writable(path));
  LB_TRY(check_not_being_written(path));
  auto written = std::chrono::system_clock::from_time_t(status.st_mtim.tv_sec) + Duration(status.st_mtim.tv_nsec);
  std::string aside;
  for (; aside.empty() || lstat(aside.c_str(), &status) == 0; written += std::chrono::milliseconds(1))
    aside = with_stamp(path, time_for_file_name(written));
  if ((rename((path + kJournalEnding).c_str(), (aside + kJournalEnding).c_str()) != 0 && errno != ENOENT) ||
      rename(path.c_str(), aside.c_str()) != 0)
    return Error::from_errno(errno, "rename " + printable(path) + " to " + printable(aside));
  return std::optional(aside);
}

void remove_rotated_recordings(const std::string& path, std::size_t kept) {
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored);
  const std::string prefix = whole.stem().string() + "-";
  std::set<std::string> rotated;
  for (const auto& entry : std::filesystem::directory_iterator(whole.parent_path(), ignored)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() == whole.extension() && stem.starts_with(prefix) &&
        is_time_for_file_name(std::string_view(stem).substr(prefix.size())))
      rotated.insert(entry.path());
  }
  for (; rotated.size() > kept; rotated.erase(rotated.begin())) {
    for (const char* ending : {"", kJournalEnding}) unlink((*rotated.begin() + ending).c_str());
  }
}

}  // namespace livebytes
