// `floor PID...` sets livebytes' heap probes with an empty program, until its input ends.
#include <bpf/bpf.h>

#include <iostream>
#include <thread>

#include "base/numbers.h"
#include "sources/bpf/follow/inspection.h"
#include "sources/bpf/kernel/features.h"
#include "sources/bpf/kernel/multi_link.h"

namespace livebytes {
namespace {

UniqueFd empty_program() {
  const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{.sz = sizeof(options), .expected_attach_type = static_cast<bpf_attach_type>(kAttachMulti)};
  return UniqueFd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code.data(), code.size(), &options));
}

Status hold_probes(const std::vector<std::string>& pids) {
  LB_TRY(check_kernel());
  const UniqueFd program = empty_program();
  const auto pid_of = [](const std::string& text) { return parse_number<int>(text).value_or(0); };
  const Inspection first = LB_TRY(inspect_process(pid_of(pids.at(0)), {.views = {View::kHeap}}));
  std::vector<UniqueFd> links;
  for (const InspectedFile& file : first.files) {
    if (file.plan.probes.empty()) continue;
    MultiLinkRequest request{program.get(), kAttachMulti, file.path};
    for (const PlannedProbe& planned : file.plan.probes) request.offsets.push_back(planned.offset);
    request.cookies.resize(request.offsets.size());
    for (const std::string& pid : pids) {
      request.pid = pid_of(pid);
      links.push_back(LB_TRY(create_multi_link(request)));
    }
  }
  std::cout << "ready\n" << std::flush;
  std::cin.get();
  // Each link waits for a grace period as it closes, and threads wait together.
  std::vector<std::jthread> closers;
  closers.reserve(links.size());
  for (UniqueFd& link : links) closers.emplace_back([&link] { link = {}; });
  return {};
}

}  // namespace
}  // namespace livebytes

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): ending with its message will do
  if (argc < 2) return 2;
  const livebytes::Status held = livebytes::hold_probes({argv + 1, argv + argc});
  if (!held) std::cerr << held.error().text() << "; the floor needs Linux 6.10 or later\n";
  return held ? 0 : 1;
}
