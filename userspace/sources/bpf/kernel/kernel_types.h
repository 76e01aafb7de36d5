// What the running kernel's BTF tells of its functions and tracepoints.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

struct btf;

namespace livebytes {

inline constexpr const char* kBtfPath = "/sys/kernel/btf/vmlinux";

class KernelTypes {
 public:
  KernelTypes();

  [[nodiscard]] bool has_struct(const char* name) const;
  // Its id, or 0.
  [[nodiscard]] std::uint32_t function(const char* name) const;
  // Whether each of its arguments is a pointer. Unset if there is no such tracepoint.
  [[nodiscard]] std::optional<std::vector<bool>> tracepoint(const std::string& name) const;

 private:
  [[nodiscard]] std::uint32_t find(const char* name, std::uint32_t kind) const;

  std::unique_ptr<btf, void (*)(btf*)> types_;
};

}  // namespace livebytes
