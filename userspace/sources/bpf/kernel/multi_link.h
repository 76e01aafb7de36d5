// Uprobe multi and session links, which libbpf 1.1 does not know.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

inline constexpr std::uint32_t kAttachMulti = 48;
inline constexpr std::uint32_t kAttachSession = 57;

struct MultiLinkRequest {
  int program = -1;
  std::uint32_t attach_type = kAttachMulti;
  std::string path;
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> cookies;
  int pid = -1;
  bool at_return = false;
};

Result<UniqueFd> create_multi_link(const MultiLinkRequest& request);

}  // namespace livebytes
