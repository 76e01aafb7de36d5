// Any bytes as a function of either CPU, from decoding to the places of its probes.
#include "machine_code/large_frees.h"
#include "machine_code/straight_call.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

constexpr std::uint64_t kCodeAddress = 0x1000;

void check_points(const Points& points, CodeRange code) {
  for (const auto& [address, point] : points) require(code.contains(address), "a probe lies within the code");
}

void place_probes(Bytes code, Cpu cpu, std::uint8_t choices) {
  const auto chosen = [&](int bit) { return (choices >> bit & 1) != 0; };
  const CodeRange whole{kCodeAddress, kCodeAddress + code.size()};
  const auto read = [&](std::uint64_t address, std::uint64_t size) {
    const Bytes rest = whole.contains(address) ? code.subspan(address - kCodeAddress) : Bytes();
    const Bytes taken = rest.first(std::min<std::uint64_t>(size, rest.size()));
    return std::vector<std::uint8_t>(taken.begin(), taken.end());
  };
  // Without unwind information, the function's end is guessed.
  CodeIndex index(cpu, read, chosen(0) ? std::vector{whole} : std::vector<CodeRange>());
  if (chosen(1)) index.note_restartable_code();
  (void)call_straight_from(index, kCodeAddress);
  const IsProbed is_probed = [](const Destination& destination) { return destination.address == kCodeAddress; };
  const auto graph = build_flow_graph(index, kCodeAddress, 0, is_probed);
  if (!graph) return;

  constexpr std::uint64_t kLeastSize = 4096;
  const Register first_argument = convention_of(cpu).arguments[0];
  CallShape shape{.arguments = 3,
                  .begins_at_entry = chosen(2),
                  .is_leaf = chosen(3),
                  .may_hand_over = true,
                  .end_rule = static_cast<EndRule>((choices >> 6) % 3),
                  .out_pointer = chosen(4) ? first_argument : kNoRegister};
  if (chosen(5)) shape.assumptions = {.least_size = kLeastSize, .size = first_argument, .glibc = &index};
  for (const auto& placed : {place_call_probes(*graph, shape), place_call_probes(ended_by_last_calls(*graph), shape),
                             place_end_probes(*graph, shape.end_rule)}) {
    if (placed) check_points(placed->points, whole);
  }
  check_points({place_entry_probe(*graph, shape.arguments, chosen(2))}, whole);
  check_points(place_large_free_probes(index, *graph, kLeastSize, is_probed).value_or(Points()), whole);
}

}  // namespace

void machine_code(Bytes input) {
  ByteReader reader(input);
  const auto choices = reader.read<std::uint8_t>();
  for (const Cpu cpu : {Cpu::kX86, Cpu::kArm64}) {
    (void)stub_slot(reader.rest(), kCodeAddress, cpu);
    place_probes(reader.rest(), cpu, choices);
  }
}

}  // namespace livebytes::fuzz
