#include "process/selector.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/numbers.h"
#include "process/identity.h"
#include "process/live_process.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

namespace fs = std::filesystem;

// The kernel keeps no more of a name.
constexpr std::size_t kCommLength = 15;
constexpr std::size_t kMaxListBytes = 64 << 20;

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error)) {
    std::error_code ignored;
    if (!next->is_symlink(ignored) && next->is_directory(ignored)) found.push_back(next->path());
  }
  return found;
}

void add_members(const fs::path& cgroup, std::set<int>& members) {
  const auto text = read_file(cgroup / "cgroup.procs", kMaxListBytes);
  for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();) {
    members.insert(parse_number<int>(take_field(rest, '\n')).value_or(0));
  }
  for (const fs::path& child : subfolders(cgroup)) add_members(child, members);
}

bool is_cgroup(const std::string& folder) { return access((folder + "/cgroup.procs").c_str(), F_OK) == 0; }

}  // namespace

std::vector<int> Selector::pick(const std::map<int, std::string>& candidates) const {
  std::set<int> members;
  for (const std::string& cgroup : cgroups) add_members(cgroup, members);
  const auto matches = [&](int pid, const std::string& comm) {
    const auto has_name = [&](const std::string& name) { return name.substr(0, kCommLength) == comm; };
    if (all || members.contains(pid) || std::any_of(comms.begin(), comms.end(), has_name)) return true;
    const std::string paths = containers.empty() ? "" : read_cgroups(pid);
    return std::any_of(containers.begin(), containers.end(),
                       [&](const std::string& id) { return is_in_container(paths, id); });
  };
  std::vector<int> picked;
  for (const auto& [pid, comm] : candidates) {
    if (pid != getpid() && matches(pid, comm)) picked.push_back(pid);
  }
  return picked;
}

std::vector<int> Selector::pick_running() const {
  std::map<int, std::string> candidates;
  for (const int pid : empty() ? std::vector<int>() : numbered_entries("/proc")) {
    candidates[pid] = comms.empty() ? "" : read_comm(pid).value_or("");
  }
  return pick(candidates);
}

Result<std::vector<std::string>> find_cgroup(const std::string& path) {
  const std::string root = "/sys/fs/cgroup";
  const std::string under_root = root + "/" + path;
  for (const std::string& folder : {path, under_root}) {
    if (!path.empty() && is_cgroup(folder)) return std::vector{folder};
  }
  std::vector<std::string> folders;
  for (const fs::path& hierarchy : subfolders(root)) {
    const std::string folder = hierarchy.string().append("/").append(path);
    if (!path.empty() && is_cgroup(folder)) folders.push_back(folder);
  }
  if (!folders.empty()) return folders;
  return Error("there is no cgroup " + path)
      .with_hint("give its folder under " + root + ", or its path in /proc/PID/cgroup");
}

Result<Selector> with_cgroup_folders(Selector selector) {
  for (const std::string& path : std::exchange(selector.cgroups, {})) {
    for (std::string& folder : LB_TRY(find_cgroup(path))) selector.cgroups.push_back(std::move(folder));
  }
  return selector;
}

Status check_own_proc() {
  if (proc_matches_own_namespace()) return {};
  return Error("/proc belongs to another pid namespace")
      .with_hint("mount one for this namespace, as unshare --mount-proc does");
}

Result<int> readable_process(int id, const std::string& verb) {
  const std::string name = "cannot " + verb + " pid " + std::to_string(id);
  const auto status = read_status(id);
  if (!status)
    return Error(name + ": no such process").with_hint("check the pid, and that it is in this pid namespace");
  if (status->pid == getpid()) return Error(name + ": it is livebytes itself");
  const auto tid = find_live_thread(status->pid);
  if (!tid) return Error(name + ": it has ended, or is a kernel thread");
  if (const auto maps = LiveProcess(*tid).mappings(); !maps) {
    return maps.error().with_hint("another user's process needs root (sudo) or CAP_SYS_PTRACE");
  }
  return status->pid;
}

}  // namespace livebytes
