#include "census/python_process.h"

#include <cstring>

#include "base/text.h"

namespace livebytes {

Result<std::unique_ptr<PythonProcess>> find_python(Memory& memory, Modules& modules) {
  // A forked process has none of its files' unchanged pages in memory, and the names of types lie there.
  const auto read = [&memory, &modules](std::uint64_t address, std::span<std::uint64_t> words) {
    if (memory.read(address, words)) return true;
    const std::vector<std::uint8_t> bytes = modules.read(address, words.size_bytes());
    if (bytes.size() != words.size_bytes()) return false;
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return true;
  };
  for (const LoadedModule& module : modules.all()) {
    const std::string_view name = base_name(module.first.path);
    if (!module.binary || !(module.is_program || name.starts_with("libpython"))) continue;
    const std::optional<Interpreter> interpreter = LB_TRY(identify_interpreter(module.binary->file));
    if (!interpreter) continue;
    if (const std::string why = interpreter->why_objects_are_unread(); !why.empty()) return Error(why);
    auto python =
        std::make_unique<PythonProcess>(PythonProcess{{*interpreter, read}, interpreter->runtime + module.bias});
    const auto field = [&](std::uint16_t offset) { return python->objects.word(python->runtime + offset); };
    if (field(interpreter->layout.runtime_interpreters) != 0 && field(interpreter->layout.runtime_finalizing) == 0)
      return python;
  }
  return std::unique_ptr<PythonProcess>();
}

std::function<bool(std::uint64_t)> test_for_types(const BlockIndex& index, Modules& modules, bool has_every_block) {
  constexpr std::uint64_t kLeastClassBytes = 800;
  return [&index, &modules, has_every_block](std::uint64_t address) {
    const std::uint32_t block = index.find(address).block;
    if (block == BlockIndex::kNone) return !has_every_block || modules.at(address) != nullptr;
    const auto is_inside = [&](std::uint64_t other) { return index.block_at(other) == block; };
    return is_inside(address + kLeastClassBytes) && is_inside(address - kLinksBytes) &&
           !is_inside(address - kLinksBytes - kWordBytes);
  };
}

}  // namespace livebytes
