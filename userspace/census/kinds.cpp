#include "census/kinds.h"

#include <fmt/core.h>

#include "abi/pools.h"
#include "base/byte_reader.h"
#include "symbols/demangle.h"

namespace livebytes {
namespace {

// Each takes a few reads, and a block can begin with the address of anything in a module.
constexpr std::size_t kMostVtables = 50'000;
constexpr std::uint64_t kLongestTypeName = 1024;

bool is_text(std::uint64_t word) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  // Each byte is from the space on, and below 128.
  return (word & 0x80 * kEachByte) == 0 && ((word + 0x60 * kEachByte) & 0x80 * kEachByte) == 0x80 * kEachByte;
}

// make_shared puts an object into one block with its counts, and that block has the vtable.
std::string_view without_shared_counts(std::string_view type) {
  for (const std::string_view prefix : {"std::_Sp_counted_ptr_inplace<", "std::__1::__shared_ptr_emplace<"}) {
    if (!type.starts_with(prefix)) continue;
    const std::string_view arguments = type.substr(prefix.size());
    int depth = 0;
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      if (arguments[at] == ',' && depth == 0) return arguments.substr(0, at);
      depth += (arguments[at] == '<' || arguments[at] == '(') - (arguments[at] == '>' || arguments[at] == ')');
    }
  }
  return type;
}

}  // namespace

Kinds::Kinds(Modules* modules, Paths& paths)
    : modules_(modules),
      paths_(paths),
      string_(paths.kind("[string]")),
      array_(paths.kind("[array of pointers]")),
      large_(paths.kind("[buffer]")) {
  for (std::size_t words = 0; words < small_.size(); ++words)
    small_.at(words) = paths.kind(fmt::format("[{} B block]", words * kWordBytes));
}

std::optional<std::uint64_t> Kinds::word_at(std::uint64_t address) {
  const std::vector<std::uint8_t> bytes = modules_->read(address, kWordBytes);
  return bytes.size() == kWordBytes ? std::optional(ByteReader(bytes).read<std::uint64_t>()) : std::nullopt;
}

std::string Kinds::name_in_type_info(std::uint64_t type_info) {
  const std::vector<std::uint8_t> bytes = modules_->read(word_at(type_info + kWordBytes).value_or(0), kLongestTypeName);
  const std::string_view name = ByteReader(bytes).c_string();
  // GCC marks a type that is private to its file.
  return std::string(name.starts_with('*') ? name.substr(1) : name);
}

// Before a vtable's functions stand the object's offset in the whole one, and the address of its type_info.
std::string Kinds::mangled_type_at(std::uint64_t vtable) {
  if (word_at(vtable - 2 * kWordBytes) != 0) return "";
  const std::uint64_t type_info = word_at(vtable - kWordBytes).value_or(1);
  if (type_info == 0) {
    // A build without RTTI may still have its symbols.
    LoadedModule& module = *modules_->at(vtable);
    const DataSymbol* symbol = Modules::symbol_at(module, vtable);
    const std::string name = symbol ? Modules::name_of(module, *symbol) : "";
    return name.starts_with("_ZTV") ? name.substr(4) : "";
  }
  // A type_info is itself an object of one of the C++ runtime's classes.
  const std::uint64_t its_vtable = word_at(type_info).value_or(0);
  const std::string its_type = name_in_type_info(word_at(its_vtable - kWordBytes).value_or(0));
  const bool is_of_a_class = its_type.starts_with("N10__cxxabiv1") && its_type.ends_with("class_type_infoE");
  return is_of_a_class ? name_in_type_info(type_info) : "";
}

KindId Kinds::type_with(std::uint64_t vtable) {
  if (!modules_ || vtable == 0 || vtable % kWordBytes != 0 || vtable >= kAddressLimit || !modules_->at(vtable))
    return kNoType;
  if (const auto known = types_.find(vtable); known != types_.end()) return known->second;
  if (types_.size() == kMostVtables) return kNoType;
  constexpr std::string_view kLead = "typeinfo name for ";
  const std::string mangled = mangled_type_at(vtable);
  const std::string name = mangled.empty() ? "" : data_name("_ZTS" + mangled);
  const std::string_view type = std::string_view(name).substr(std::min(name.size(), kLead.size()));
  return types_[vtable] = name.starts_with(kLead) ? paths_.kind(std::string(without_shared_counts(type))) : kNoType;
}

KindId Kinds::of_object(const PythonType& type) {
  if (type.number >= python_types_.size()) python_types_.resize(type.number + 1, kNoType);
  KindId& kind = python_types_[type.number];
  return kind != kNoType ? kind : kind = paths_.object_kind(type.name, lb_type_tag(type.address), type.is_code());
}

KindId Kinds::type_at_start(Words words) {
  if (words.size() < 2) return kNoType;
  const PythonType* type = objects_ && lb_is_reference_count(words[0]) ? objects_->type_at(words[1]) : nullptr;
  return type ? of_object(*type) : type_with(words[0]);
}

KindId Kinds::of_other(std::uint64_t size, const FirstWords& first, std::uint64_t pointers) {
  constexpr std::uint64_t kFewestInArray = 16;
  if (const KindId type = type_with(first[0]); type != kNoType) return type;
  // A string may begin with its length. What is left of a former block in its unused end may look like pointers.
  if (is_text(first[1]) && (is_text(first[0]) || is_text(first[2])) && pointers * 256 <= size) return string_;
  if (size <= kLargestSmallBlock) return small_[size / kWordBytes];
  return pointers >= kFewestInArray && pointers * 1024 >= size ? array_ : large_;
}

}  // namespace livebytes
