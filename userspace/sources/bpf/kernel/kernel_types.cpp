#include "sources/bpf/kernel/kernel_types.h"

#include <bpf/btf.h>

#include <algorithm>

namespace livebytes {

KernelTypes::KernelTypes() : types_(btf__parse_raw(kBtfPath), btf__free) {}

std::uint32_t KernelTypes::find(const char* name, std::uint32_t kind) const {
  return types_ ? std::max(btf__find_by_name_kind(types_.get(), name, kind), 0) : 0;
}

bool KernelTypes::has_struct(const char* name) const { return find(name, BTF_KIND_STRUCT) != 0; }
std::uint32_t KernelTypes::function(const char* name) const { return find(name, BTF_KIND_FUNC); }

std::optional<std::vector<bool>> KernelTypes::tracepoint(const std::string& name) const {
  const std::uint32_t id = find(("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF);
  if (id == 0) return std::nullopt;
  const auto type = [this](std::uint32_t number) { return btf__type_by_id(types_.get(), number); };
  // It is a pointer to a function, whose first parameter is the tracer's own.
  const btf_type* prototype = type(type(type(id)->type)->type);
  std::vector<bool> are_pointers;
  for (std::uint16_t index = 1; index < btf_vlen(prototype); ++index)
    are_pointers.push_back(btf_is_ptr(type(btf_params(prototype)[index].type)));
  return are_pointers;
}

}  // namespace livebytes
