#include "python_heap/holder_names.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostNamed = 2048;
constexpr int kLongestChain = 5;
// Of a cell's value, and the function in a staticmethod or classmethod.
constexpr std::uint64_t kFirstField = 16;
constexpr std::uint64_t kClassDictionaryOffset = 264;

}  // namespace

bool HolderNames::is_wanted(const Step& from, std::uint64_t object) const {
  return seen_.size() < kMostNamed && !seen_.contains(object) && tests_.holds_much(object, from.holder.is_users);
}

// With no attribute, it goes by its owner's name, and nothing in it gets one.
void HolderNames::add(const Step& from, std::uint64_t object, const std::string& attribute) {
  seen_.insert(object);
  const std::string name = attribute.empty() ? from.holder.name : from.holder.name + "." + attribute;
  open_.push_back(
      {{object, name, from.holder.is_users}, attribute.empty() ? kLongestChain : from.depth + 1, true, from.owner});
}

void HolderNames::add_entries(const Step& from, std::span<const Entry> entries) {
  for (const auto& [key, value] : entries) {
    // setattr and __dict__.update make attributes of data.
    if (is_wanted(from, value) && tests_.is_in_code(key)) add(from, value, reader_.name_at(key).text);
  }
}

void HolderNames::add_slots(const Step& from, const PythonType& type) {
  constexpr std::uint64_t kMemberWords = 5, kMostMembers = 64, kSlotKind = 16;
  for (const PythonType* each = &type; each && each->is_on_heap; each = each->base) {
    for (std::uint64_t number = 0; each->members != 0 && number < kMostMembers; ++number) {
      // Its name, kind and offset.
      const std::vector<std::uint64_t> member = reader_.words(each->members + number * kMemberWords * kWordBytes, 3);
      if (member.empty() || member[0] == 0) break;
      if (static_cast<std::uint32_t>(member[1]) != kSlotKind || member[2] >= type.basic_bytes) continue;
      const std::uint64_t value = reader_.word(from.holder.object + member[2]);
      if (is_wanted(from, value)) add(from, value, reader_.c_string(member[0]));
    }
  }
}

void HolderNames::add_parts_of_function(const Step& from) {
  const HeapLayout& at = reader_.layout();
  const auto field = [&](std::uint16_t offset) { return reader_.word(from.holder.object + offset); };
  for (const auto& [offset, name] :
       {std::pair(at.function_defaults, "__defaults__"), std::pair(at.function_keyword_defaults, "__kwdefaults__")}) {
    if (const std::uint64_t value = field(offset); is_wanted(from, value)) add(from, value, name);
  }
  if (!is_wanted(from, field(at.function_closure))) return;
  const std::vector<std::uint64_t> cells = reader_.tuple_items(field(at.function_closure));
  const std::vector<std::uint64_t>& variables = frames_.variables_of(field(at.function_code));
  for (std::size_t cell = 0; cell < cells.size() && cells.size() <= variables.size(); ++cell) {
    if (!is_wanted(from, cells[cell])) continue;
    add(from, cells[cell], "__closure__." + reader_.name_at(variables[variables.size() - cells.size() + cell]).text);
  }
}

void HolderNames::look_into(Step step, const PythonType& type) {
  using enum PythonType::Family;
  const std::uint64_t object = step.holder.object;
  if (type.family == kCell || type.family == kMethodKind) {
    step.holder.object = reader_.word(object + kFirstField);
    if (!is_wanted(step, step.holder.object)) return;
    seen_.insert(step.holder.object);
    return open_.push_back(step);
  }
  // A list of instances would give a name to each of its first links.
  if (step.depth >= kLongestChain || std::exchange(step.owner, &type) == &type) return;
  if (type.family == kType) {
    const PythonType* itself = reader_.type_at(object);
    if (itself == nullptr) return;
    if (!step.is_lasting) step.holder.name = itself->name;
    return add_entries(step, entries_of(reader_, reader_.word(object + kClassDictionaryOffset)));
  }
  if (type.family == kFunction) add_parts_of_function(step);
  if (!step.is_lasting && type.family != kFunction) step.holder.name = type.name;
  add_entries(step, attributes_of(reader_, object, type));
  add_slots(step, type);
}

std::vector<Holder> HolderNames::follow() {
  std::vector<Holder> holders;
  for (; !open_.empty(); open_.pop_front()) {
    const Step step = open_.front();
    const PythonType* type = reader_.type_of(step.holder.object);
    if (type && type->family == PythonType::Family::kModule) continue;
    holders.push_back(step.holder);
    // It has been freed since its variable was read.
    if (type == nullptr) continue;
    if (type->family == PythonType::Family::kLruCache) {
      holders.back().name += " (lru_cache)";
    } else {
      look_into(step, *type);
    }
  }
  return holders;
}

std::vector<Holder> HolderNames::name_globals(std::span<const ModuleObject> modules) {
  for (const ModuleObject& module : modules) {
    const Step from{{.name = module.name, .is_users = module.is_users}};
    for (const auto& [key, value] : module.globals) {
      if (!is_wanted(from, value)) continue;
      // The code that ran at a module's import has been freed, but the compiler interned its names.
      const ObjectReader::Text name = reader_.name_at(key);
      add(from, value, (module.is_running_script ? tests_.is_in_code(key) : name.is_interned) ? name.text : "");
    }
  }
  return follow();
}

std::vector<Holder> HolderNames::name_local(Holder local) {
  const Step step{std::move(local), 1, false};
  if (!is_wanted(step, step.holder.object)) return {};
  seen_.insert(step.holder.object);
  open_.push_back(step);
  return follow();
}

}  // namespace livebytes
