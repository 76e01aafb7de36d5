// `floor entries|returns|pairs PID...` sets livebytes' probes with an empty program, until its input ends.
#include <bpf/bpf.h>

#include <iostream>
#include <map>
#include <thread>

#include "base/numbers.h"
#include "sources/bpf/follow/inspection.h"
#include "sources/bpf/kernel/features.h"
#include "sources/bpf/kernel/multi_link.h"

namespace livebytes {
namespace {

UniqueFd program_answering(int answer, std::uint32_t attach_type) {
  const std::array<bpf_insn, 2> code{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = answer}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{.sz = sizeof(options), .expected_attach_type = static_cast<bpf_attach_type>(attach_type)};
  return UniqueFd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code.data(), code.size(), &options));
}

// With `entries`, session links decline every return, as they do for a call that is not sampled.
// With `returns`, they take every one. With `pairs`, a second multi link takes them.
Status hold_probes(const std::string& mode, const std::vector<std::string>& pids) {
  LB_TRY(check_kernel());
  const UniqueFd plain = program_answering(0, kAttachMulti);
  const UniqueFd session = program_answering(mode == "entries" ? 1 : 0, kAttachSession);
  const auto pid_of = [](const std::string& text) { return parse_number<int>(text).value_or(0); };
  const Inspection first = LB_TRY(inspect_process(pid_of(pids.at(0)), {.views = {View::kHeap}}));
  std::vector<UniqueFd> links;
  for (const InspectedFile& file : first.files) {
    std::map<bool, MultiLinkRequest> by_return;
    for (const PlannedProbe& planned : file.plan.probes) {
      by_return[planned.probe_return].offsets.push_back(planned.offset);
      by_return[planned.probe_return].cookies.push_back(0);
    }
    for (const std::string& pid : pids) {
      for (auto [probe_return, request] : by_return) {
        const bool by_session = probe_return && mode != "pairs";
        request.program = by_session ? session.get() : plain.get();
        request.attach_type = by_session ? kAttachSession : kAttachMulti;
        request.path = file.path;
        request.pid = pid_of(pid);
        links.push_back(LB_TRY(create_multi_link(request)));
        request.at_return = probe_return && !by_session;
        if (request.at_return) links.push_back(LB_TRY(create_multi_link(request)));
      }
    }
  }
  std::cout << "ready" << std::endl;
  std::cin.get();
  // Each link waits for a grace period as it closes, and threads wait together.
  std::vector<std::jthread> closers;
  closers.reserve(links.size());
  for (UniqueFd& link : links) closers.emplace_back([&link] { link = {}; });
  return {};
}

}  // namespace
}  // namespace livebytes

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const livebytes::Status held = livebytes::hold_probes(argv[1], {argv + 2, argv + argc});
  if (!held) std::cerr << held.error().text() << "; the floor needs Linux 6.13 or later\n";
  return held ? 0 : 1;
}
