#include "sources/bpf/plan/function_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "sources/bpf/plan/allocator_symbols.h"
#include "sources/bpf/plan/hidden_allocators.h"
#include "sources/bpf/plan/inlined_allocators.h"
#include "sources/bpf/plan/npu_reports.h"

namespace livebytes {
namespace {

constexpr const char* kUseResident = "install its debug symbols, or read the resident view, which needs none";
constexpr const char* kBuildWithoutLto = "build it without link-time optimisation, or read the resident view";

// A landing pad and a jump.
constexpr std::uint64_t kLongestForwarder = 12;

// The allocator whose usual prefix the name has.
lb_family family_by_name(std::string_view name) {
  if (name.starts_with("je_") || name.starts_with("_rjem_")) return LB_FAMILY_JEMALLOC;
  if (name.starts_with("tc_")) return LB_FAMILY_TCMALLOC;
  return name.starts_with("mi_") ? LB_FAMILY_MIMALLOC : LB_FAMILY_UNKNOWN;
}

// "a", "a and b", or "a, b and 5 other functions".
std::string some_of(const std::set<std::string>& functions) {
  constexpr std::size_t kLongestName = 60;
  std::vector<std::string> names;
  for (auto next = functions.begin(); next != functions.end() && names.size() < 2; ++next)
    names.push_back(shorten(printable(*next), kLongestName));
  if (functions.size() <= 2) return fmt::format("{}", fmt::join(names, " and "));
  return fmt::format("{} and {} more", fmt::join(names, ", "), functions.size() - 2);
}

class Chooser {
 public:
  Chooser(const Binary& binary, const PlanOptions& options)
      : binary_(binary), options_(options), views_(options.views), symbols_(options.functions) {
    // Under PYTHONMALLOC=malloc, the heap's probes feed the python view.
    if (views_.contains(View::kPython)) views_.insert(View::kHeap);
  }

  FunctionChoice choose() {
    read_symbols();
    prefixes_ = symbols_.prefixes();
    malloc_family_ = find_malloc_family();
    match_rows();
    if (!views_.contains(View::kHeap) || is_python()) return std::move(choice_);

    inlined_ = find_inlined_copies(binary_, symbols_);
    forget_probed_copies();
    if (!inlined_.empty()) match_rows();
    forget_probed_copies();
    if (options_.views.contains(View::kHeap)) {
      warn_of_hidden_allocators();
      warn_of_inlined_copies();
    }
    return std::move(choice_);
  }

 private:
  [[nodiscard]] bool defines(std::string_view name) const { return symbols_.defines(name); }
  [[nodiscard]] bool is_python() const { return defines("_PyRuntime"); }
  [[nodiscard]] bool has_glibc() const { return defines(kGlibcMarker); }
  [[nodiscard]] bool has_tcmalloc() const { return defines("tc_malloc") || defines("TCMallocInternalNew"); }
  // CPython's own copy of mimalloc is inlined into its callers, so its frees could not be seen.
  [[nodiscard]] bool has_mimalloc() const { return defines("mi_malloc") && !is_python(); }

  void read_symbols() {
    Status read = symbols_.read(binary_.file);
    // The dynamic loader's debug file names a private malloc that only passes calls on.
    const bool is_loader = base_name(binary_.path).starts_with("ld-");
    if (read && binary_.debug && !defines("malloc") && !is_loader) read = symbols_.read(*binary_.debug);
    if (!read)
      choice_.warnings.push_back({"cannot read the symbols of " + binary_.path + ": " + read.error().message(), ""});
  }

  // Whose the functions without a prefix are. Without a malloc here, they may pass their calls to any other.
  [[nodiscard]] lb_family find_malloc_family() const {
    if (defines("mallctl") || symbols_.has_jemalloc_under("")) return LB_FAMILY_JEMALLOC;
    if (!defines("malloc")) return LB_FAMILY_UNKNOWN;
    if (has_glibc()) return LB_FAMILY_GLIBC;
    if (has_tcmalloc()) return LB_FAMILY_TCMALLOC;
    return has_mimalloc() ? LB_FAMILY_MIMALLOC : LB_FAMILY_UNKNOWN;
  }

  [[nodiscard]] bool meets(Condition condition) const {
    switch (condition) {
      case Condition::kNone:
        return true;
      case Condition::kReplacesMalloc:
        return (defines("malloc") && !has_glibc()) || has_tcmalloc() || has_mimalloc() ||
               malloc_family_ == LB_FAMILY_JEMALLOC || defines("je_mallocx") || defines("_rjem_mallocx") ||
               std::ranges::count(prefixes_, LB_FAMILY_JEMALLOC, &Prefix::family) != 0;
      case Condition::kInlinesJemalloc:
        return !inlined_.empty();
    }
    return false;
  }

  [[nodiscard]] lb_family family_of(const ProbedFunction& function) const {
    if (function.probe.view != LB_SLOT_HEAP) return LB_FAMILY_UNKNOWN;
    const lb_family named = family_by_name(function.symbol);
    if (named == LB_FAMILY_JEMALLOC || function.condition == Condition::kInlinesJemalloc) return LB_FAMILY_JEMALLOC;
    if (named == LB_FAMILY_UNKNOWN) return malloc_family_;
    // In a static program, they may have taken the place of glibc's functions.
    return has_glibc() ? LB_FAMILY_UNKNOWN : named;
  }

  void match_rows() {
    for (std::size_t row = 0; row < options_.functions.size(); ++row) {
      const ProbedFunction& function = options_.functions[row];
      if (!is_wanted(probe_group(function.probe), views_) || !base_name(binary_.path).starts_with(function.library))
        continue;
      const bool is_heap = function.probe.view == LB_SLOT_HEAP && function.probe.operation != LB_OP_STEP;
      const bool is_mimalloc = family_by_name(function.symbol) == LB_FAMILY_MIMALLOC || function.marker == "mi_malloc";
      if (is_heap && is_mimalloc && is_python()) continue;
      if (meets(function.condition)) match_row(row, "", family_of(function));
      for (const Prefix& prefix : prefixes_) {
        if (prefix.family == LB_FAMILY_UNKNOWN && is_heap) {
          match_row(row, prefix.text, malloc_family_);
        } else if (prefix.family == function.prefixed_in && is_heap && !only_forwards(prefix, function.symbol)) {
          match_row(row, prefix.text, prefix.family);
        }
      }
    }
  }

  // Arrow's arrow_mi_free is a jump to mi_free, whose probe is enough.
  [[nodiscard]] bool only_forwards(const Prefix& prefix, const std::string& name) const {
    const std::uint64_t size = symbols_.find(prefix.text + name).size;
    return prefix.family == LB_FAMILY_MIMALLOC && defines(name) && size != 0 && size <= kLongestForwarder;
  }

  void match_row(std::size_t row, const std::string& prefix, lb_family family) {
    const ProbedFunction& function = options_.functions[row];
    const Definition definition = symbols_.find(prefix + function.symbol);
    if (!definition.function || definition.address == 0) return;
    if (!function.marker.empty() && !defines(prefix + function.marker)) return;
    ChosenFunction first{function.probe, definition.size, prefix + function.symbol};
    first.probe.function = static_cast<__u16>(row | family << LB_FAMILY_SHIFT);
    // If it may throw under any of its names, it may throw.
    choice_.functions.emplace(definition.address, first).first->second.probe.flags |=
        function.probe.flags & LB_PROBE_THROWS;
    if (probe_group(function.probe) != View::kHeap || marks_a_moment(function.probe)) return;
    probed_families_.insert({family, family_by_name(function.symbol)});
  }

  void forget_probed_copies() {
    std::erase_if(inlined_, [&](const InlinedCopy& copy) { return choice_.functions.contains(copy.address); });
  }

  void hide(const std::string& what, const char* remedy) {
    choice_.has_hidden_allocator = true;
    choice_.warnings.push_back({binary_.path + " " + what, remedy});
  }

  void warn_of_hidden_allocators() {
    const auto holds = [&](const std::string& allocator) {
      hide("holds " + allocator + ", which cannot be probed, so its blocks are not in the heap view", kUseResident);
    };
    // A stripped program still exports its malloc, which must then be one of those that it holds.
    bool has_unnamed_malloc = defines("malloc") && malloc_family_ == LB_FAMILY_UNKNOWN;
    for (const auto& [name, family] : find_held_allocators(binary_.file)) {
      const bool probed = family != LB_FAMILY_UNKNOWN &&
                          (probed_families_.contains(family) || std::exchange(has_unnamed_malloc, false));
      if (!probed) holds(name);
    }
    if (choice_.has_hidden_allocator) return;
    if (is_packed(binary_.file)) {
      hide("is packed, so its functions have no names, and any allocator in it is not in the heap view",
           "unpack it with upx -d");
    } else if (probed_families_.empty() && maps_but_never_allocates(binary_.file)) {
      holds("what may be an allocator of its own");
    } else if (defines("je_malloc_with_usize") && symbols_.ending_in("je_malloc_default").empty()) {
      // Redis is built with link-time optimisation, and only its private symbols would show what that has done.
      hide("is stripped, and may have jemalloc inlined, so the heap view may miss most of its blocks", kUseResident);
    }
  }

  void warn_of_inlined_copies() {
    std::set<std::string> allocating;
    std::set<std::string> freeing;
    for (const InlinedCopy& copy : inlined_) (copy.frees ? freeing : allocating).insert(copy.function);
    if (!allocating.empty()) {
      hide(fmt::format("has {} inlined in {}, so the heap view misses the blocks allocated there",
                       inlined_.front().allocator, some_of(allocating)),
           kBuildWithoutLto);
    }
    if (!freeing.empty()) {
      choice_.warnings.push_back(
          {fmt::format("{} has {} inlined in {}, so blocks that are freed there may stay in the heap view",
                       binary_.path, inlined_.front().allocator, some_of(freeing)),
           kBuildWithoutLto});
    }
  }

  const Binary& binary_;
  const PlanOptions& options_;
  ViewSet views_;  // those that probes must feed
  AllocatorSymbols symbols_;
  std::vector<Prefix> prefixes_;
  lb_family malloc_family_ = LB_FAMILY_UNKNOWN;
  std::set<lb_family> probed_families_;
  std::vector<InlinedCopy> inlined_;
  FunctionChoice choice_;
};

}  // namespace

FunctionChoice choose_functions(const Binary& binary, const PlanOptions& options) {
  FunctionChoice choice = Chooser(binary, options).choose();
  if (auto warning = missing_npu_reports(binary.path, options.views, choice))
    choice.warnings.push_back(std::move(*warning));
  return choice;
}

std::vector<Warning> missing_probe_warnings(const ViewSet& wanted, const ViewSet& probed, bool is_go) {
  std::vector<Warning> warnings;
  // Go needs no malloc.
  if (!is_go && wanted.contains(View::kHeap) && !probed.contains(View::kHeap)) {
    warnings.push_back({"no allocator was found to probe, so its heap is not seen", kUseResident});
  }
  if (wanted.contains(View::kPool) && !probed.contains(View::kPool)) {
    warnings.push_back({"it has none of the functions given with --allocator", "check their names with nm"});
  }
  return warnings;
}

}  // namespace livebytes
