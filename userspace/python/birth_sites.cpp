#include "python/birth_sites.h"

#include <algorithm>
#include <set>

#include "machine_code/straight_call.h"

namespace livebytes {
namespace {

// Up to 3.12 it is a function. Later it is whichever the runtime points to, whose third argument lies beside that.
struct Hook {
  std::uint64_t function = 0;
  std::uint64_t data = 0, data_in_runtime = 0;

  [[nodiscard]] bool is_called_by(const StraightCall& call) const {
    if (function != 0) return call.instruction->target == function;
    // The second argument tells a birth from a death.
    const auto& [object, event, loaded] = call.arguments;
    return !call.instruction->target && event == Operand() && loaded && loaded->loads &&
           static_cast<std::uint64_t>(loaded->sum.offset) == (loaded->sum.base == kNoRegister ? data : data_in_runtime);
  }

  // Whether the four bytes at an address could be part of such a call. Decoding all the code would take seconds.
  [[nodiscard]] bool may_be_in(std::uint32_t word, std::uint64_t address, Cpu cpu) const {
    if (cpu == Cpu::kX86) {
      const std::uint64_t relative = address + sizeof(word) + static_cast<std::int32_t>(word);
      return function != 0 ? relative == function : relative == data || word == data || word == data_in_runtime;
    }
    constexpr std::uint32_t kCall = 0x25, kLoad = 0x3e5;
    if (function != 0) return word >> 26 == kCall && address + (static_cast<std::int32_t>(word << 6) >> 4) == function;
    const std::uint64_t offset = (word >> 10 & 0xfff) * 8ULL;
    return word >> 22 == kLoad && (offset == data_in_runtime || offset == (data & 0xfff));
  }
};

void for_each_branch_call(CodeIndex& index, CodeRange function, auto&& visit) {
  const auto code = index.code_of(function);
  for (const Instruction& branch : code ? *code : std::span<const Instruction>()) {
    if (branch.flow != Flow::kBranch || !branch.target) continue;
    for (const std::uint64_t next : {*branch.target, branch.end()}) {
      if (const auto call = call_straight_from(index, next)) visit(branch, *call);
    }
  }
}

// From a small public function that does little else.
std::optional<Hook> learn_hook(const ElfFile& file, CodeIndex& index, const Interpreter& interpreter) {
  const std::string_view example = interpreter.minor == 8 ? "PyObject_Init" : "_Py_NewReference";
  std::optional<CodeRange> function;
  std::uint64_t named_hook = 0;
  (void)for_each_symbol(file, [&](const Symbol& symbol) {
    if (symbol.name == example) function = index.function_at(symbol.address);
    if (symbol.name == "_PyTraceMalloc_NewReference") named_hook = symbol.address;
  });
  std::optional<Hook> hook;
  if (!function) return hook;
  for_each_branch_call(index, *function, [&](const Instruction& /*branch*/, const StraightCall& call) {
    const std::optional<Operand>& loaded = call.arguments[2];
    if (interpreter.minor >= 13 && !call.instruction->target && loaded && loaded->loads) {
      const std::uint64_t data = loaded->sum.offset + (loaded->sum.base == kNoRegister ? 0 : interpreter.runtime);
      hook = {.data = data, .data_in_runtime = data - interpreter.runtime};
    } else if (interpreter.minor < 13 && call.instruction->target &&
               (interpreter.minor > 8 || index.follow(*call.instruction).address == named_hook)) {
      hook = {*call.instruction->target};
    }
  });
  return hook;
}

// Gives `visit` each four bytes of the code that could be an operand or an instruction, with the two bytes before them.
void for_each_word(const ElfFile& file, auto&& visit) {
  constexpr std::uint64_t kMostCodeBytes = 256 << 20;
  std::uint64_t left = kMostCodeBytes;
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || !segment.executable) continue;
    const std::vector<std::uint8_t> code = file.read_memory(segment.address, std::min(segment.size, left));
    left -= code.size();
    for (std::size_t at = 4; at + 4 <= code.size(); at += file.cpu() == Cpu::kX86 ? 1 : 4) {
      std::uint32_t word = 0;
      std::memcpy(&word, &code[at], sizeof(word));
      visit(word, segment.address + at, code[at - 2] << 8 | code[at - 1]);
    }
  }
}

std::set<CodeRange> functions_with(const Hook& hook, const ElfFile& file, CodeIndex& index) {
  std::set<CodeRange> callers;
  for_each_word(file, [&](std::uint32_t word, std::uint64_t address, int /*before*/) {
    const auto function = hook.may_be_in(word, address, file.cpu()) ? index.function_at(address) : std::nullopt;
    if (function) callers.insert(*function);
  });
  // On x86-64 the call is mostly in a cold part, far from the function that branches to it.
  std::set<CodeRange> functions = callers;
  for_each_word(file, [&](std::uint32_t word, std::uint64_t address, int before) {
    constexpr int kFarBranch = 0x0f80, kFarJump = 0xe9;
    if (file.cpu() != Cpu::kX86 || ((before & ~0xf) != kFarBranch && (before & 0xff) != kFarJump)) return;
    const auto part = index.function_at(address + sizeof(word) + static_cast<std::int32_t>(word));
    const auto function = part && callers.contains(*part) ? index.function_at(address) : std::nullopt;
    if (function) functions.insert(*function);
  });
  return functions;
}

}  // namespace

Result<BirthSites> find_birth_sites(const ElfFile& file, const Interpreter& interpreter) {
  if (const std::string why = interpreter.why_objects_are_unread(); !why.empty()) return Error(why);
  CodeIndex index(file);
  const std::optional<Hook> hook = learn_hook(file, index, interpreter);
  if (!hook) return Error("its test for tracemalloc was not found");
  BirthSites sites;
  for (const CodeRange& function : functions_with(*hook, file, index)) {
    for_each_branch_call(index, function, [&](const Instruction& branch, const StraightCall& call) {
      if (!hook->is_called_by(call)) return;
      lb_point point = blank_point(branch);
      const std::optional<Operand>& object = call.arguments[0];
      if (branch.probing != Probing::kNever && object && object->sum.base < kRegisters &&
          set_operand(point.arguments[0], object, file.cpu())) {
        sites.points[branch.address] = point;
      } else {
        ++sites.unresolved;
      }
    });
  }
  constexpr std::size_t kMostSites = 2048;
  if (sites.points.size() > kMostSites) return Error("it has too many places that make an object");
  if (sites.points.empty()) return Error("no place that makes an object was found");
  return sites;
}

}  // namespace livebytes
