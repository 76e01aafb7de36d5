#include "sources/bpf/kernel/probe_cost.h"

#include <link.h>

#include <algorithm>
#include <limits>

#include "base/clock.h"
#include "base/files.h"

#if defined(__aarch64__)
#define EMULATED_FUNCTION "b 1f\n1: ret\n"
#define STEPPED_FUNCTION "mov x9, x0\nret\n"
#else
#define EMULATED_FUNCTION "push %rbx\npop %rbx\nret\n"
#define STEPPED_FUNCTION "test %rdi, %rdi\nret\n"
#endif

asm(".pushsection .text\n.balign 4\n"
    "livebytes_emulated:\n" EMULATED_FUNCTION "livebytes_stepped:\n" STEPPED_FUNCTION
    "livebytes_returning:\n" EMULATED_FUNCTION ".popsection\n");

extern "C" {
__attribute__((visibility("hidden"))) void livebytes_emulated();
__attribute__((visibility("hidden"))) void livebytes_stepped();
__attribute__((visibility("hidden"))) void livebytes_returning();
}

namespace livebytes {
namespace {

// The best of several short rounds, as any one may be interrupted.
double time_call(void (*function)()) {
  constexpr int kRounds = 8;
  constexpr int kCalls = 16;
  double best = std::numeric_limits<double>::max();
  for (int round = 0; round < kRounds; ++round) {
    const Duration start = monotonic_now();
    for (int call = 0; call < kCalls; ++call) function();
    best = std::min(best, static_cast<double>((monotonic_now() - start).count()) / kCalls);
  }
  return best;
}

}  // namespace

Result<ProbeCost> measure_probe_cost(Uprobes& uprobes) {
  const ElfFile self = LB_TRY(ElfFile::open(LB_TRY(open_regular_file("/proc/self/exe"))));
  const auto probe_on = [&](void (*function)(), bool probe_return) {
    const std::uint64_t address = reinterpret_cast<std::uint64_t>(function) - _r_debug.r_map->l_addr;
    const lb_probe probe{.flags = static_cast<__u8>(probe_return ? LB_PROBE_RETURN_PROBED : 0)};
    return PlannedProbe{address, self.offset_of(address).value_or(0), {probe}};
  };
  const std::array probes{probe_on(livebytes_emulated, false), probe_on(livebytes_stepped, false),
                          probe_on(livebytes_returning, true)};
  std::vector<Link> links = LB_TRY(uprobes.attach(self.fd(), probes, {getpid(), getpid()}));
  const double hit = time_call(livebytes_emulated);
  const ProbeCost cost{hit, std::max(time_call(livebytes_stepped) - hit, 0.0),
                       std::max(time_call(livebytes_returning) - hit, 0.0)};
  uprobes.detach(std::move(links));
  return cost;
}

}  // namespace livebytes
