#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/numbers.h"
#include "base/units.h"

namespace livebytes {
namespace {

Result<UniqueFd> reopen_if_regular(const UniqueFd& handle, const std::string& path) {
  struct stat status {};
  if (!handle || fstat(handle.get(), &status) != 0) return Error::from_errno(errno, "open " + path);
  if (!S_ISREG(status.st_mode)) return Error(path + " is not a regular file");
  // O_NONBLOCK, because the file's owner could otherwise stall the open with a lease.
  UniqueFd file(open(path_of_descriptor(handle.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return Error::from_errno(errno, "open " + path);
  return file;
}

}  // namespace

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Error::from_errno(errno, "open " + path);
  std::string text;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return Error::from_errno(errno, "read " + path);
    text.append(buffer.data(), static_cast<std::size_t>(count));
    if (text.size() > limit) return Error(path + " is larger than the limit of " + format_bytes(limit));
  }
}

Status read_at(int fd, std::uint64_t offset, void* to, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = pread(fd, static_cast<char*>(to) + done, size - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return Error::from_errno(errno, "read");
    if (count == 0) return Error("the file is cut short");
    done += static_cast<std::size_t>(count);
  }
  return {};
}

Status write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return Error::from_errno(errno, "write");
    bytes.remove_prefix(count);
  }
  return {};
}

Result<UniqueFd> open_regular_file(const std::string& path) {
  return reopen_if_regular(UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC)), path);
}

Result<UniqueFd> open_regular_file_in(const std::string& root, const std::string& path) {
  const UniqueFd folder(open(root.c_str(), O_PATH | O_CLOEXEC | O_DIRECTORY));
  if (!folder) return Error::from_errno(errno, "open " + root);
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const auto handle = static_cast<int>(syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof(how)));
  return reopen_if_regular(UniqueFd(handle), path);
}

Result<UniqueFd> make_memory_file(const char* name, std::string_view bytes) {
  UniqueFd file(memfd_create(name, MFD_CLOEXEC));
  if (!file) return Error::from_errno(errno, "make a file in memory");
  LB_TRY(write_all(file.get(), bytes));
  return file;
}

Result<UniqueFd> duplicate(int fd) {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy) return Error::from_errno(errno, "duplicate a descriptor");
  return copy;
}

std::string path_of_descriptor(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return numbers;
  while (const dirent* entry = readdir(listing.get())) {
    if (const auto number = parse_number<int>(entry->d_name)) numbers.push_back(*number);
  }
  return numbers;
}

std::optional<std::string> find_on_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* variable = std::getenv("PATH");
  for (std::string_view folders = variable ? variable : "/bin:/usr/bin"; !folders.empty();) {
    const std::string_view folder = take_field(folders, ':');
    std::string path = std::string(folder.empty() ? "." : folder).append("/").append(name);
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace livebytes
