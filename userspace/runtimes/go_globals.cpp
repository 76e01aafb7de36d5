#include "runtimes/go_globals.h"

#include <algorithm>

#include "machine_code/instructions.h"

namespace livebytes {
namespace {

// Follows the addresses in the file that a function's instructions form.
class FormedAddresses {
 public:
  explicit FormedAddresses(Cpu cpu) : cpu_(cpu) {}

  void add(const Effect& effect) {
    const Sum& sum = effect.sum;
    if (effect.kind != Effect::Kind::kSet && effect.kind != Effect::Kind::kLoad) return;
    // arm64 takes two instructions, of which the first gives the page.
    if (sum.moves_with_file && cpu_ == Cpu::kArm64) {
      page_ = effect;
    } else if (sum.moves_with_file) {
      last_ = sum.offset;
    } else if (page_.reg != kNoRegister && sum.base == page_.reg) {
      last_ = wrapping_add(page_.sum.offset, sum.offset);
      page_ = {};
    }
  }

  [[nodiscard]] std::uint64_t last() const { return last_; }

 private:
  Cpu cpu_;
  Effect page_;  // of no register, once it is used
  std::uint64_t last_ = 0;
};

bool is_variable(const ElfFile& file, std::uint64_t address) {
  return std::ranges::any_of(file.sections(), [&](const Section& section) {
    return address - section.address < section.size && (section.name == ".bss" || section.name == ".noptrbss" ||
                                                        section.name == ".noptrdata" || section.name == ".data");
  });
}

// The last variable that `function` names before it calls `callee`. 0 if there is none.
std::uint64_t variable_in(const golang::FunctionTable& table, std::string_view function, std::string_view callee) {
  constexpr std::uint64_t kLongestCode = 2048;
  const ElfFile& file = table.file();
  const auto found = table.find(function);
  if (!found) return 0;
  const auto code = file.read_memory(found->start, std::min(found->end - found->start, kLongestCode));
  FormedAddresses formed(file.cpu());
  for (const Instruction& instruction : decode(code, found->start, file.cpu())) {
    const auto called =
        instruction.flow == Flow::kCall && instruction.target ? table.function_at(*instruction.target) : std::nullopt;
    if (called && table.name_of(*called) == callee) return is_variable(file, formed.last()) ? formed.last() : 0;
    for (const Effect& effect : instruction.effects) formed.add(effect);
  }
  return 0;
}

}  // namespace

Result<GoGlobals> find_go_globals(const golang::FunctionTable& table) {
  GoGlobals globals{.buckets = variable_in(table, "runtime.mProf_FlushLocked", "runtime.(*bucket).mp"),
                    .sample_rate = variable_in(table, "runtime.allocmcache", "runtime.fastexprand"),
                    .controller = variable_in(table, "runtime.gcinit", "runtime.(*gcControllerState).init")};
  // A build for debugging inlines nothing.
  if (globals.sample_rate == 0) globals.sample_rate = variable_in(table, "runtime.nextSample", "runtime.fastexprand");
  if (globals.buckets == 0 || globals.sample_rate == 0 || globals.controller == 0)
    return Error("its runtime's variables were not found")
        .with_hint("build it with the usual compiler, as a program that links Go's runtime statically");
  return globals;
}

}  // namespace livebytes
