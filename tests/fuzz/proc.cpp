// The text that a process has a say in: its files in /proc, its perf map, and its functions' names.
#include "base/text.h"
#include "model/names.h"
#include "process/identity.h"
#include "process/memory_cgroup.h"
#include "process/procfs.h"
#include "process/shadow_stack.h"
#include "process/shared_files.h"
#include "symbols/demangle.h"
#include "symbols/jit_frames.h"
#include "symbols/kernel_names.h"
#include "symbols/perf_map.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {

void proc(Bytes input) {
  const std::string_view text = as_text(input);
  PerfMap perf_map(file_holding(input));
  perf_map.refresh();
  for (const Mapping& mapping : parse_maps(text)) {
    require(mapping.start <= mapping.end, "a mapping ends after it starts");
    require(perf_map.name_at(mapping.start).size() <= kMaxNameLength, "a JIT name is within the limit");
  }
  require(jit_frame(text, language_of_jit_name(text), 1).file.size() <= text.size(), "a JIT frame is made of its name");
  parse_status(text);
  parse_container(text);
  parse_cgroup_mounts(text);
  memory_line_of(text);
  shows_shadow_stack(text);
  parse_segments(text);
  name_of_unlisted_file(text, 1);
  parse_kallsyms(text);
  address_in_kallsyms(text, "kfree");
  is_in_container(text, "c0ffee");
  require(parse_rank(text).value_or(0) >= 0, "a rank is not negative");
  const std::string name = function_name(text);
  require(name.size() <= kMaxNameLength, "a name is within the limit");
  require(printable(fold_name(name)).find_first_of("\x1b\n") == std::string::npos, "a name cannot steer a terminal");
}

}  // namespace livebytes::fuzz
