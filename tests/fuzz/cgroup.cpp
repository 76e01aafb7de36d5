// A container's mounts and its cgroup's files, which it may have replaced. Zero bytes part them in the input.
#include "base/numbers.h"
#include "process/memory_cgroup.h"
#include "tests/fuzz/scratch_folder.h"

namespace livebytes::fuzz {

void cgroup(Bytes input) {
  std::string_view text = as_text(input);
  const std::string_view cgroups = take_field(text, '\0');
  const ScratchFolder proc;
  proc.write("self/cgroup", cgroups);
  proc.write("1/mountinfo", take_field(text, '\0'));
  for (const std::string folder : {"1/root/cg/job/", "1/root/cg/"}) {
    proc.write(folder + "cgroup.procs", "");
    for (const char* name : {"stat", "max", "current", "swap.current", "limit_in_bytes", "usage_in_bytes",
                             "kmem.usage_in_bytes", "kmem.tcp.usage_in_bytes"}) {
      if (const std::string_view file = take_field(text, '\0'); !file.empty())
        proc.write(folder + "memory." + name, file);
    }
  }

  const CgroupFinder finder(proc.path());
  const auto found = finder.find(cgroups, 1);
  if (!found) return;
  (void)finder.holds_tracer(found->own.path);
  require(!found->limit || found->limit->usage_bytes <= found->limit->limit_bytes, "usage is within the limit");
  const auto account = read_cgroup(found->own);
  if (!account) return;
  require(total_of(account->parts) == account->usage_bytes, "the parts add up");
  require(account->parts[ChargePart::kOther] <= account->usage_bytes, "no sum wraps around");
}

}  // namespace livebytes::fuzz
