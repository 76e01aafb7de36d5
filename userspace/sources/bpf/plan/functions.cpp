#include "sources/bpf/plan/functions.h"

#include <span>

#include "base/numbers.h"
#include "base/text.h"
#include "sources/bpf/plan/probe_shapes.h"

namespace livebytes {
namespace {

using namespace shapes;

constexpr Row kStandard[] = {
    {"malloc", allocates(0)},
    {"calloc", allocates(1, 0)},
    {"realloc", reallocates(0, 1)},
    {"reallocarray", reallocates(0, 2, 1)},
    {"posix_memalign", allocates_through(0, 2)},
    {"aligned_alloc", allocates(1)},
    {"memalign", allocates(1)},
    {"valloc", allocates(0)},
    {"pvalloc", allocates(0)},
    {"free", frees(0)},
    {"cfree", frees(0)},
    {"free_sized", frees(0)},
    {"free_aligned_sized", frees(0)},
};

// In glibc and jemalloc, these call no other function of the family.
constexpr Row kLeaves[] = {{"malloc", leaf(allocates(0))}, {"calloc", leaf(allocates(1, 0))}};

constexpr Row kJemalloc[] = {
    {"mallocx", leaf(allocates(0))}, {"rallocx", reallocates(0, 1)}, {"xallocx", resizes(0, 1)},
    {"dallocx", frees(0)},           {"sdallocx", frees(0)},
};

// Redis adds these to its copy of jemalloc.
constexpr Row kJemallocWithUsize[] = {
    {"malloc_with_usize", allocates(0)},
    {"calloc_with_usize", allocates(1, 0)},
    {"realloc_with_usize", reallocates(0, 1)},
    {"free_with_usize", frees(0)},
};

// Redis's wrappers. GCC splits the test for null off zfree, and most callers go straight to the rest.
constexpr Row kRedis[] = {
    {"zmalloc", allocates(0)},
    {"zmalloc_usable", allocates(0)},
    {"ztrymalloc", allocates(0)},
    {"ztrymalloc_usable", allocates(0)},
    {"zcalloc", allocates(0)},
    {"zcalloc_usable", allocates(0)},
    {"zcalloc_num", allocates(1, 0)},
    {"ztrycalloc", allocates(0)},
    {"ztrycalloc_usable", allocates(0)},
    {"zrealloc", reallocates(0, 1)},
    {"zrealloc_usable", reallocates(0, 1)},
    {"zrealloc_with_flags", reallocates(0, 1)},
    {"ztryrealloc", reallocates(0, 1)},
    {"ztryrealloc_usable", reallocates(0, 1)},
    {"ztryrealloc_usable_internal", reallocates(0, 1)},
    {"zfree", frees(0)},
    {"zfree.part.0", frees(0)},
    {"zfree_usable", frees(0)},
    {"zfree_with_size", frees(0)},
};

constexpr Row kTcmalloc[] = {
    {"malloc", leaf(allocates(0))},
    {"malloc_skip_new_handler", allocates(0)},
    {"new", throwing(allocates(0))},
    {"newarray", throwing(allocates(0))},
    {"delete", frees(0)},
    {"deletearray", frees(0)},
};

// Google's tcmalloc. Each returns the block and its size, in two registers.
constexpr Row kAtLeast[] = {{"alloc_at_least", allocates(0)}, {"aligned_alloc_at_least", allocates(1)}};

// Each of these also exists as mi_heap_NAME or mi_theap_NAME, with the heap before its other arguments.
constexpr Row kMimallocByHeap[] = {
    {"malloc", allocates(0)},
    {"zalloc", allocates(0)},
    {"malloc_small", allocates(0)},
    {"zalloc_small", allocates(0)},
    {"calloc", allocates(1, 0)},
    {"mallocn", allocates(1, 0)},
    {"malloc_aligned", allocates(0)},
    {"malloc_aligned_at", allocates(0)},
    {"zalloc_aligned", allocates(0)},
    {"zalloc_aligned_at", allocates(0)},
    {"calloc_aligned", allocates(1, 0)},
    {"calloc_aligned_at", allocates(1, 0)},
    {"realloc", reallocates(0, 1)},
    {"reallocf", reallocates(0, 1)},
    {"rezalloc", reallocates(0, 1)},
    {"reallocn", reallocates(0, 2, 1)},
    {"recalloc", reallocates(0, 2, 1)},
    {"realloc_aligned", reallocates(0, 1)},
    {"realloc_aligned_at", reallocates(0, 1)},
    {"rezalloc_aligned", reallocates(0, 1)},
    {"rezalloc_aligned_at", reallocates(0, 1)},
    {"recalloc_aligned", reallocates(0, 2, 1)},
    {"recalloc_aligned_at", reallocates(0, 2, 1)},
    {"strdup", duplicates(0)},
    {"strndup", duplicates(0, 1)},
    {"alloc_new", throwing(allocates(0))},
    {"alloc_new_n", throwing(allocates(1, 0))},
};

constexpr Row kMimalloc[] = {
    {"new", throwing(allocates(0))},
    {"new_aligned", throwing(allocates(0))},
    {"new_n", throwing(allocates(1, 0))},
    {"new_realloc", throwing(reallocates(0, 1))},
    {"new_reallocn", throwing(reallocates(0, 2, 1))},
    {"new_nothrow", throwing(allocates(0))},
    {"new_aligned_nothrow", throwing(allocates(0))},
    {"aligned_recalloc", reallocates(0, 2, 1)},
    {"aligned_offset_recalloc", reallocates(0, 2, 1)},
    {"umalloc", allocates(0)},
    {"umalloc_small", allocates(0)},
    {"umalloc_aligned", allocates(0)},
    {"uzalloc_small", allocates(0)},
    {"uzalloc_aligned", allocates(0)},
    {"ucalloc", allocates(1, 0)},
    {"urealloc", reallocates(0, 1)},
    {"mbsdup", duplicates(0)},
    {"ufree", frees(0)},
    {"free_small", frees(0)},
    {"free_size", frees(0)},
    {"free_aligned", frees(0)},
    {"free_size_aligned", frees(0)},
};

// Other allocators leave these to libc, whose versions call malloc.
constexpr Row kMimallocOverrides[] = {{"strdup", duplicates(0)}, {"strndup", duplicates(0, 1)}};

class Table {
 public:
  // Each row takes its conditions from `like`.
  void add(const std::string& prefix, std::span<const Row> rows, const ProbedFunction& like = {}) {
    for (const Row& row : rows) add_one(prefix + row.symbol, row.probe, like);
  }

  void add_jemalloc(const std::string& prefix, lb_family prefixed_in) {
    add(prefix, kLeaves, {.marker = prefix + "mallctl", .prefixed_in = prefixed_in});
    add(prefix, kJemalloc, {.prefixed_in = prefixed_in});
    add(prefix, kJemallocWithUsize, {.marker = prefix + "malloc_with_usize", .prefixed_in = prefixed_in});
  }

  // The C++ runtime's own operators go through malloc and free, but those of other allocators need not.
  // Even the nothrow ones call a new-handler, which may leave by longjmp or switch stacks.
  void add_operators() {
    const ProbedFunction like{.condition = Condition::kReplacesMalloc};
    const std::string nothrow = "RKSt9nothrow_t";
    const std::string aligned = "St11align_val_t";
    for (const std::string& suffix : {std::string(), aligned, nothrow, aligned + nothrow}) {
      for (const char* hint : {"", "12__hot_cold_t"}) {
        for (const char* name : {"_Znwm", "_Znam"}) add_one(name + suffix + hint, throwing(allocates(0)), like);
      }
    }
    for (const std::string& suffix :
         {std::string(), aligned, nothrow, aligned + nothrow, "m" + aligned, std::string("m")}) {
      for (const char* name : {"_ZdlPv", "_ZdaPv"}) add_one(name + suffix, frees(0), like);
    }
    for (const std::string name : {"__size_returning_new", "tcmalloc_size_returning_operator_new"}) {
      for (const char* alignment : {"", "_aligned"}) {
        for (const char* suffix : {"", "_hot_cold", "_nothrow", "_hot_cold_nothrow"})
          add_one(name + alignment + suffix, throwing(allocates(0)), {});
      }
    }
  }

  void add_mimalloc() {
    const ProbedFunction like{.prefixed_in = LB_FAMILY_MIMALLOC};
    add("mi_", kMimallocByHeap, like);
    add("mi_", kMimalloc, like);
    add("mi_", kStandard, like);
    add("", kMimallocOverrides, {.marker = "mi_malloc"});
    for (Row row : kMimallocByHeap) {
      for (__u8* argument : {&row.probe.size_argument, &row.probe.count_argument, &row.probe.pointer_argument}) {
        if (*argument != kNone) ++*argument;
      }
      for (const std::string heap : {"mi_heap_", "mi_theap_"}) add_one(heap + row.symbol, row.probe, like);
    }
  }

  std::vector<ProbedFunction> functions;

 private:
  void add_one(std::string symbol, lb_probe probe, ProbedFunction function) {
    function.symbol = std::move(symbol);
    function.probe = probe;
    functions.push_back(std::move(function));
  }
};

}  // namespace

std::vector<ProbedFunction> known_functions() {
  Table table{runtime_functions()};
  table.add("", kLeaves, {.marker = kGlibcMarker});
  // These two need no proof that they are jemalloc's.
  for (const std::string prefix : {"je_", "_rjem_"}) {
    table.add_jemalloc(prefix, LB_FAMILY_UNKNOWN);
    table.add(prefix, kStandard);
  }
  table.add_jemalloc("", LB_FAMILY_JEMALLOC);
  table.add("tc_", kTcmalloc);
  table.add("", kStandard, {.prefixed_in = LB_FAMILY_JEMALLOC});
  table.add("tc_", kStandard);
  table.add_mimalloc();
  table.add_operators();
  table.add("", kAtLeast, {.marker = "aligned_alloc_at_least", .condition = Condition::kReplacesMalloc});
  table.add("", kRedis, {.marker = "zmalloc_used_memory", .condition = Condition::kInlinesJemalloc});
  return table.functions;
}

Result<ProbedFunction> parse_pool_function(std::string_view text) {
  const auto refuse = [whole = std::string(text)](const std::string& problem) {
    return Error("'" + whole + "' " + problem)
        .with_hint("write it like libpool.so:pool_alloc(_,size) or pool_free(ptr)");
  };
  text = trim(text);
  if (text.find('(') == std::string_view::npos || !text.ends_with(')')) return refuse("has no list of arguments");
  text.remove_suffix(1);
  std::string_view name = take_field(text, '(');
  if (name.find("::") != std::string_view::npos)
    return refuse("needs the linker's name for the function, as nm shows it");
  ProbedFunction function{.probe = {LB_OP_NONE, LB_SLOT_POOL, 0, kNone, kNone, kNone}};
  if (name.find(':') != std::string_view::npos) function.library = base_name(trim(take_field(name, ':')));
  function.symbol = trim(name);
  if (function.symbol.empty()) return refuse("names no function");

  lb_probe& probe = function.probe;
  for (__u8 index = 0; !text.empty(); ++index) {
    const std::string role = lowercase(trim(take_field(text, ',')));
    if (role == "_") continue;
    __u8* place = role == "size"                   ? &probe.size_argument
                  : role == "count"                ? &probe.count_argument
                  : role == "ptr" || role == "out" ? &probe.pointer_argument
                                                   : nullptr;
    if (!place) return refuse("has an argument '" + role + "' that is not size, count, ptr, out or _");
    if (*place != kNone) return refuse("has a second " + role + " argument");
    if (index >= LB_MAX_ARGUMENTS) return refuse("needs an argument after the sixth, which is not in a register");
    *place = index;
    if (role == "out") probe.flags |= LB_PROBE_OUT_POINTER;
  }
  const bool takes_block = probe.pointer_argument != kNone && !(probe.flags & LB_PROBE_OUT_POINTER);
  if (probe.size_argument == kNone && !takes_block) return refuse("has neither a size nor a ptr argument");
  probe.operation = probe.size_argument == kNone ? LB_OP_FREE : takes_block ? LB_OP_REALLOCATE : LB_OP_ALLOCATE;
  // Nothing is known of what it may throw.
  if (probe.operation != LB_OP_FREE) probe.flags |= LB_PROBE_THROWS;
  return function;
}

}  // namespace livebytes
