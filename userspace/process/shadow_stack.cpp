#include "process/shadow_stack.h"

#include "base/files.h"
#include "base/text.h"
#include "process/identity.h"
#include "process/procfs.h"

namespace livebytes {

bool shows_shadow_stack(std::string_view status) {
  while (!status.empty()) {
    const std::string_view line = take_field(status, '\n');
    if (line.starts_with("x86_Thread_features:")) return line.find("shstk") != std::string_view::npos;
  }
  return false;
}

bool may_use_shadow_stack(int id) {
  const auto status = read_file(proc_path(id, "status"), std::size_t{1} << 20);
  return (status && shows_shadow_stack(*status)) || has_variable(id, "GLIBC_TUNABLES=", "SHSTK");
}

}  // namespace livebytes
