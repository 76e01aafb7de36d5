#include "process/procfs.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxStatusBytes = 1 << 20;

constexpr std::pair<std::string_view, std::uint64_t ProcessStatus::*> kSizesInStatus[] = {
    {"VmRSS", &ProcessStatus::rss_bytes},
    {"RssAnon", &ProcessStatus::anonymous_bytes},
    {"RssShmem", &ProcessStatus::shared_bytes},
    {"VmSwap", &ProcessStatus::swapped_bytes},
    {"VmSize", &ProcessStatus::address_space_bytes},
    {"VmPTE", &ProcessStatus::page_table_bytes},
    {"VmData", &ProcessStatus::writable_bytes},
    {"VmExe", &ProcessStatus::code_bytes},
    {"VmLib", &ProcessStatus::code_bytes},
};

std::optional<Mapping> parse_mapping(std::string_view line) {
  const auto start = parse_number<std::uint64_t>(take_field(line, '-'), 16);
  const auto end = parse_number<std::uint64_t>(take_field(line, ' '), 16);
  const std::string_view permissions = take_field(line, ' ');
  const auto offset = parse_number<std::uint64_t>(take_field(line, ' '), 16);
  take_field(line, ' ');
  const auto inode = parse_number<std::uint64_t>(take_field(line, ' '));
  if (!start || !end || !offset || !inode || *end <= *start || permissions.size() != 4) return std::nullopt;
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return Mapping{*start,
                 *end,
                 *offset,
                 *inode,
                 permissions[0] == 'r',
                 permissions[1] == 'w',
                 permissions[2] == 'x',
                 permissions[3] == 's',
                 without_deleted_mark(line)};
}

bool is_in_system_call(int tid, int number) {
  const auto call = read_file(proc_path(tid, "syscall"), kMaxStatusBytes);
  return call && call->starts_with(std::to_string(number) + " ");
}

std::optional<std::uint64_t> sum_in_meminfo(std::initializer_list<std::string_view> names) {
  std::optional<std::uint64_t> bytes;
  const auto text = read_file("/proc/meminfo", kMaxStatusBytes);
  for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();) {
    std::string_view value = take_field(rest, '\n');
    if (std::ranges::count(names, take_field(value, ':')) == 0) continue;
    value = trim(value);
    bytes = bytes.value_or(0) + (parse_number<std::uint64_t>(take_field(value, ' ')).value_or(0) << 10);
  }
  return bytes;
}

}  // namespace

bool is_file_code(const Mapping& mapping) {
  // Shared and huge anonymous memory has such names.
  return mapping.executable && mapping.inode != 0 && mapping.path.starts_with('/') && mapping.path != "/dev/zero" &&
         mapping.path != "/anon_hugepage";
}

std::string proc_path(int id, std::string_view name) { return fmt::format("/proc/{}/{}", id, name); }

bool proc_matches_own_namespace() {
  const auto text = read_file("/proc/self/status", kMaxStatusBytes);
  return text && parse_status(*text).pid == getpid();
}

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    if (auto mapping = parse_mapping(take_field(text, '\n'))) mappings.push_back(std::move(*mapping));
  }
  return mappings;
}

ProcessStatus parse_status(std::string_view text) {
  ProcessStatus status;
  while (!text.empty()) {
    std::string_view value = take_field(text, '\n');
    const std::string_view key = take_field(value, ':');
    if (key == "Name" && !value.empty()) status.comm = value.substr(1);
    value = trim(value);
    if (key == "State") status.ended = value.starts_with('Z') || value.starts_with('X');
    if (key == "Tgid") status.pid = parse_number<int>(value).value_or(0);
    if (key == "PPid") status.parent = parse_number<int>(value).value_or(0);
    if (key == "NStgid") status.own_pid = parse_number<int>(value.substr(value.rfind('\t') + 1)).value_or(0);
    if (key == "Threads") status.threads = parse_number<std::uint32_t>(value).value_or(0);
    if (key == "VmRSS") status.has_memory = true;
    for (const auto& [name, bytes] : kSizesInStatus) {
      if (key == name) status.*bytes += parse_number<std::uint64_t>(take_field(value, ' ')).value_or(0) << 10;
    }
  }
  return status;
}

Result<ProcessStatus> read_status(int id) {
  return parse_status(LB_TRY(read_file(proc_path(id, "status"), kMaxStatusBytes)));
}

std::optional<Duration> read_cpu_time(int pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::optional<std::string> read_comm(int pid) {
  const auto line = read_file(proc_path(pid, "comm"), kMaxStatusBytes);
  if (!line || line->empty()) return std::nullopt;
  return line->substr(0, line->size() - 1);
}

Result<Duration> read_age(int pid) {
  constexpr int kFieldsBeforeStartTime = 19;
  const std::string text = LB_TRY(read_file(proc_path(pid, "stat"), kMaxStatusBytes));
  std::string_view fields = trim(std::string_view(text).substr(text.rfind(')') + 1));
  for (int field = 0; field < kFieldsBeforeStartTime; ++field) take_field(fields, ' ');
  const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  const Duration started = tick * parse_number<std::int64_t>(take_field(fields, ' ')).value_or(0);
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return std::chrono::seconds(since_boot.tv_sec) + Duration(since_boot.tv_nsec) - started;
}

bool has_run_since(int pid, Duration time) {
  const Duration now = monotonic_now();
  const Result<Duration> age = read_age(pid);
  return age && now - *age <= time && find_live_thread(pid);
}

Result<UniqueFd> open_perf_map(int id) {
  const ProcessStatus process = LB_TRY(read_status(id));
  UniqueFd file = LB_TRY(open_regular_file_in(proc_path(id, "root"), fmt::format("/tmp/perf-{}.map", process.own_pid)));
  const Duration age = LB_TRY(read_age(process.pid));
  const std::time_t started = std::time(nullptr) - std::chrono::duration_cast<std::chrono::seconds>(age).count();
  struct stat status {};
  // Each of those times was rounded.
  if (fstat(file.get(), &status) != 0 || status.st_mtime < started - 2) return Error("the perf map is stale");
  return file;
}

bool still_runs(int tid) {
  const auto status = read_status(tid);
  return status && !status->ended && status->has_memory;
}

std::optional<int> find_live_thread(int pid, int except) {
  if (pid != except && still_runs(pid)) return pid;
  for (const int tid : numbered_entries(proc_path(pid, "task"))) {
    if (tid != except && still_runs(tid)) return tid;
  }
  return std::nullopt;
}

bool has_ended(int pid) {
  const std::vector<int> threads = numbered_entries(proc_path(pid, "task"));
  return std::all_of(threads.begin(), threads.end(), [](int tid) {
    const auto status = read_status(tid);
    return !status || status->ended;
  });
}

bool is_exiting_alone(int tid) { return is_in_system_call(tid, SYS_exit); }
bool is_exiting_its_process(int tid) { return is_in_system_call(tid, SYS_exit_group); }

std::vector<std::uint64_t> read_epoll_data(int id) {
  constexpr std::size_t kMaxInfoBytes = 128 << 20;
  constexpr std::string_view kData = " data:";
  std::vector<std::uint64_t> values;
  for (const int fd : numbered_entries(proc_path(id, "fd"))) {
    std::error_code gone;
    if (std::filesystem::read_symlink(proc_path(id, fmt::format("fd/{}", fd)), gone) != "anon_inode:[eventpoll]")
      continue;
    const auto text = read_file(proc_path(id, fmt::format("fdinfo/{}", fd)), kMaxInfoBytes);
    for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();) {
      const std::string_view line = take_field(rest, '\n');
      const std::size_t at = line.find(kData);
      if (at == std::string_view::npos) continue;
      std::string_view fields = trim(line.substr(at + kData.size()));
      if (const auto value = parse_number<std::uint64_t>(take_field(fields, ' '), 16)) values.push_back(*value);
    }
  }
  return values;
}

std::optional<std::uint64_t> read_available_memory() { return sum_in_meminfo({"MemAvailable"}); }

std::uint64_t read_kernel_memory() {
  // Threads' stacks are within the second.
  return sum_in_meminfo({"Slab", "VmallocUsed", "Percpu", "PageTables"}).value_or(0);
}

std::uint32_t read_most_mappings() {
  const auto text = read_file("/proc/sys/vm/max_map_count", kMaxStatusBytes);
  return text ? parse_number<std::uint32_t>(trim(*text)).value_or(0) : 0;
}

std::vector<int> find_descendants(const std::vector<int>& pids) {
  std::multimap<int, int> children;
  for (const int pid : numbered_entries("/proc")) {
    if (const auto status = read_status(pid)) children.emplace(status->parent, pid);
  }
  std::vector<int> family = pids;
  for (std::size_t next = 0; next < family.size(); ++next) {
    while (auto child = children.extract(family[next])) family.push_back(child.mapped());
  }
  return {family.begin() + static_cast<std::ptrdiff_t>(pids.size()), family.end()};
}

}  // namespace livebytes
