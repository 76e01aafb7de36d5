#include "python_heap/module_objects.h"

#include <algorithm>

#include "model/language.h"

namespace livebytes {
namespace {

class ModuleReader {
 public:
  explicit ModuleReader(ObjectReader& reader) : reader_(reader) {}

  ModuleObject read(std::uint64_t address) {
    constexpr std::size_t kFirstGlobals = 10;
    const std::uint64_t dictionary = reader_.word(address + kObjectHeaderBytes);
    ModuleObject module{.parts = {address, dictionary, reader_.word(dictionary + kKeysOffset)},
                        .globals = entries_of(reader_, dictionary)};
    const auto first = std::span(module.globals).first(std::min(module.globals.size(), kFirstGlobals));
    module.name = reader_.name_at(value_of("__name__", first)).text;
    const std::string file = reader_.text_at(value_of("__file__", first)).text;
    module.is_users = module.name == "__main__" || is_users_file(file);
    // A script has its file only while it runs, and a notebook has none.
    module.is_running_script = module.name == "__main__" && !file.empty();
    // importlib moves a module to the end of sys.modules once it has run.
    if (module.name == "sys" && ++interpreters_ <= kMostInterpreters) {
      for (const Entry& entry : entries_of(reader_, value_of("modules", module.globals)))
        ranks_.try_emplace(entry.value, ranks_.size());
    }
    return module;
  }

  [[nodiscard]] std::size_t rank_of(const ModuleObject& module) const {
    const auto rank = ranks_.find(module.parts.front());
    return rank == ranks_.end() || module.name == "__main__" ? SIZE_MAX : rank->second;
  }

 private:
  static constexpr int kMostInterpreters = 64;

  std::uint64_t value_of(std::string_view name, std::span<const Entry> entries) {
    for (const auto& [key, value] : entries) {
      const auto [known, is_new] = keys_.try_emplace(key);
      if (is_new) known->second = reader_.name_at(key).text;
      if (known->second == name) return value;
    }
    return 0;
  }

  ObjectReader& reader_;
  int interpreters_ = 0;
  std::unordered_map<std::uint64_t, std::string> keys_;
  std::unordered_map<std::uint64_t, std::size_t> ranks_;
};

}  // namespace

bool is_users_file(const std::string& path) {
  return authorship_of({.language = Language::kPython, .file = path}) == Authorship::kUser;
}

std::vector<ModuleObject> read_modules(ObjectReader& reader, std::span<const std::uint64_t> addresses) {
  constexpr std::size_t kMostGlobals = 2 << 20;
  ModuleReader modules(reader);
  std::vector<ModuleObject> found;
  std::size_t globals = 0;
  for (auto next = addresses.begin(); next != addresses.end() && globals < kMostGlobals; ++next) {
    ModuleObject module = modules.read(*next);
    globals += module.globals.size() + 16;
    if (!module.name.empty()) found.push_back(std::move(module));
  }
  std::ranges::stable_sort(found, {}, [&](const ModuleObject& module) { return modules.rank_of(module); });
  return found;
}

}  // namespace livebytes
