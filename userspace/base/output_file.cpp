#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace livebytes {
namespace {

constexpr std::size_t kBufferBytes = 256 << 10;

Error cannot_write(const std::string& path, int code) {
  Error error = Error::from_errno(code, "write " + printable(path));
  if (code == ENOENT) return error.with_hint("create its folder first");
  if (code == EACCES || code == EPERM || code == EROFS) return error.with_hint("choose a folder that you can write to");
  if (code == ENOSPC || code == EDQUOT) return error.with_hint("free some space or choose another disk");
  return error.with_hint("choose another path");
}

Status check_replaceable(const std::string& path) {
  if (path.empty()) return Error("cannot write a file whose name is empty");
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return errno == ENOENT ? Status() : cannot_write(path, errno);
  if (S_ISREG(status.st_mode)) return {};
  const char* kind = S_ISDIR(status.st_mode)   ? "a folder"
                     : S_ISLNK(status.st_mode) ? "a symbolic link"
                                               : "a device, pipe or socket";
  return Error("cannot write " + printable(path) + ": it is " + kind).with_hint("name a regular file");
}

std::optional<id_t> id_in_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? parse_number<id_t>(value) : std::nullopt;
}

void give_to_sudo_user(int fd) {
  const std::optional<id_t> user = id_in_environment("SUDO_UID");
  if (!user || ::geteuid() != 0) return;
  // Some file systems have no owners. The file stays private then, and is still worth having.
  [[maybe_unused]] const int failed = ::fchown(fd, *user, id_in_environment("SUDO_GID").value_or(-1));
}

// A new file beside its destination, which is removed unless it is moved there.
class Draft {
 public:
  explicit Draft(const std::string& destination)
      : destination_(destination),
        path_(destination.substr(0, destination.size() - base_name(destination).size()) + ".livebytes-XXXXXX"),
        fd_(::mkostemp(path_.data(), O_CLOEXEC)),  // exclusive, so that it follows no link
        error_(fd_ ? 0 : errno) {}
  ~Draft() {
    if (fd_) ::unlink(path_.c_str());
  }

  // The first failure so far.
  Status status() const { return error_ == 0 ? Status() : cannot_write(destination_, error_); }

  void append(std::string_view bytes) {
    if (buffer_.size() + bytes.size() <= kBufferBytes) {
      buffer_ += bytes;
      return;
    }
    flush();
    write(bytes);
  }

  void flush() {
    write(buffer_);
    buffer_.clear();
  }

  Status commit() {
    flush();
    LB_TRY(status());
    // The umask may have taken the owner's own rights. Where modes cannot be set, the mount decides them.
    ::fchmod(fd_.get(), S_IRUSR | S_IWUSR);
    give_to_sudo_user(fd_.get());
    // Network file systems report a full disk only now.
    if (::fsync(fd_.get()) != 0 && errno != EINVAL) return cannot_write(destination_, errno);
    if (::rename(path_.c_str(), destination_.c_str()) != 0) return cannot_write(destination_, errno);
    fd_.reset();
    return {};
  }

 private:
  void write(std::string_view bytes) {
    const Status written = error_ == 0 ? write_all(fd_.get(), bytes) : Status();
    if (!written) error_ = written.error().code();
  }

  std::string destination_;
  std::string path_;
  UniqueFd fd_;
  int error_;
  std::string buffer_;
};

}  // namespace

Status check_writable(const std::string& path) {
  LB_TRY(check_replaceable(path));
  Draft draft(path);
  // A full disk still lets an empty file be made.
  draft.append("\n");
  draft.flush();
  return draft.status();
}

Status write_private_file(const std::string& path, std::string_view bytes) {
  return stream_private_file(path, [&](const ByteSink& sink) { sink(bytes); });
}

Status stream_private_file(const std::string& path, const std::function<void(const ByteSink&)>& produce) {
  LB_TRY(check_replaceable(path));
  Draft draft(path);
  LB_TRY(draft.status());
  produce([&](std::string_view bytes) { draft.append(bytes); });
  return draft.commit();
}

std::string time_for_file_name(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%Y%m%dT%H%M%S}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)),
                     time.time_since_epoch() / std::chrono::milliseconds(1) % 1000);
}

bool is_time_for_file_name(std::string_view text) {
  const auto shape = [](char letter) { return letter >= '0' && letter <= '9' ? '0' : letter; };
  return std::ranges::equal(text, std::string_view("00000000T000000.000Z"), {}, shape);
}

}  // namespace livebytes
