#include "model/cgroup_path.h"

#include <algorithm>
#include <cstring>

#include "base/numbers.h"

namespace livebytes {
namespace {

constexpr std::size_t kIdLength = 64;
constexpr std::size_t kUidLength = 36;

std::string pod_in(std::string_view folder) {
  const std::size_t at = folder.starts_with("pod") ? 0 : folder.rfind("-pod");
  if (at == std::string_view::npos) return "";
  std::string uid(folder.substr(at + (at == 0 ? 3 : 4), kUidLength));
  std::replace(uid.begin(), uid.end(), '_', '-');
  uid.resize(std::min(uid.size(), uid.find_first_not_of("0123456789abcdef-")));
  // A static pod's is a bare hash.
  return uid.size() == kUidLength || uid.size() == 32 ? uid : "";
}

}  // namespace

std::string_view container_in_folder(std::string_view folder) {
  if (folder.ends_with(".scope")) folder.remove_suffix(std::strlen(".scope"));
  // conmon watches a container from outside it.
  if (folder.size() < kIdLength || folder.find("conmon") != std::string_view::npos) return {};
  const std::size_t before = folder.find_last_not_of("0123456789abcdef");
  const std::string_view id = before == std::string_view::npos ? folder : folder.substr(before + 1);
  return id.size() == kIdLength ? id : std::string_view();
}

CgroupNames names_in_cgroup(std::string_view path) {
  CgroupNames names;
  while (!path.empty()) {
    const std::string_view folder = take_field(path, '/');
    if (const std::string_view id = container_in_folder(folder); !id.empty()) {
      names.container = id;
    } else if (folder.ends_with(".service") || folder.ends_with(".scope")) {
      names.unit = folder;
    }
    if (std::string uid = pod_in(folder); !uid.empty()) names.pod_uid = std::move(uid);
  }
  return names;
}

}  // namespace livebytes
