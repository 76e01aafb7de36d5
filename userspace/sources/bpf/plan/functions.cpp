#include "sources/bpf/plan/functions.h"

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

constexpr Row kTcmalloc[] = {
    {"malloc", leaf(allocates(0))},
    {"malloc_skip_new_handler", allocates(0)},
    {"new", throwing(allocates(0))},
    {"newarray", throwing(allocates(0))},
    {"delete", frees(0)},
    {"deletearray", frees(0)},
};

// Each of these also exists as mi_heap_NAME, with the heap before its other arguments.
constexpr Row kMimallocByHeap[] = {
    {"malloc", allocates(0)},
    {"zalloc", allocates(0)},
    {"malloc_small", allocates(0)},
    {"calloc", allocates(1, 0)},
    {"mallocn", allocates(1, 0)},
    {"malloc_aligned", allocates(0)},
    {"malloc_aligned_at", allocates(0)},
    {"zalloc_aligned", allocates(0)},
    {"zalloc_aligned_at", allocates(0)},
    {"calloc_aligned", allocates(1, 0)},
    {"realloc", reallocates(0, 1)},
    {"rezalloc", reallocates(0, 1)},
    {"reallocn", reallocates(0, 2, 1)},
    {"recalloc", reallocates(0, 2, 1)},
    {"realloc_aligned", reallocates(0, 1)},
    {"rezalloc_aligned", reallocates(0, 1)},
};

constexpr Row kMimalloc[] = {
    {"new", throwing(allocates(0))},
    {"new_aligned", throwing(allocates(0))},
    {"new_n", throwing(allocates(1, 0))},
    {"new_realloc", throwing(reallocates(0, 1))},
    {"new_reallocn", throwing(reallocates(0, 2, 1))},
    {"new_nothrow", throwing(allocates(0))},
    {"new_aligned_nothrow", throwing(allocates(0))},
    {"zalloc_small", allocates(0)},
    {"free_size", frees(0)},
    {"free_aligned", frees(0)},
    {"free_size_aligned", frees(0)},
};

class Table {
 public:
  template <typename Rows>
  void add(const std::string& prefix, const Rows& rows, const std::string& marker = "") {
    for (const Row& row : rows) functions.push_back({prefix + row.symbol, row.probe, marker});
  }

  // The C++ runtime's own operators go through malloc and free, but those of these allocators do not.
  // Even the nothrow ones call a new-handler, which may leave by longjmp or switch stacks.
  void add_operators(const std::string& marker) {
    const std::string nothrow = "RKSt9nothrow_t";
    const std::string aligned = "St11align_val_t";
    for (const std::string& suffix : {std::string(), aligned, nothrow, aligned + nothrow}) {
      for (const char* name : {"_Znwm", "_Znam"}) functions.push_back({name + suffix, throwing(allocates(0)), marker});
    }
    for (const std::string& suffix :
         {std::string(), aligned, nothrow, aligned + nothrow, "m" + aligned, std::string("m")}) {
      for (const char* name : {"_ZdlPv", "_ZdaPv"}) functions.push_back({name + suffix, frees(0), marker});
    }
  }

  void add_mimalloc() {
    add("mi_", kMimallocByHeap);
    add("mi_", kMimalloc);
    add("mi_", kStandard);
    for (Row row : kMimallocByHeap) {
      for (__u8* argument : {&row.probe.size_argument, &row.probe.count_argument, &row.probe.pointer_argument}) {
        if (*argument != kNone) ++*argument;
      }
      functions.push_back({std::string("mi_heap_") + row.symbol, row.probe});
    }
  }

  std::vector<ProbedFunction> functions;
};

}  // namespace

std::vector<ProbedFunction> known_functions() {
  Table table{runtime_functions()};
  table.add("", kLeaves, "malloc_info");
  for (const std::string prefix : {"", "je_", "_rjem_"}) {
    table.add(prefix, kLeaves, prefix + "mallctl");
    table.add(prefix, kJemalloc);
    if (!prefix.empty()) table.add(prefix, kStandard);
    table.add_operators(prefix + "mallocx");
  }
  table.add("tc_", kTcmalloc);
  table.add("", kStandard);
  table.add("tc_", kStandard);
  table.add_mimalloc();
  for (const char* marker : {"tc_malloc", "TCMallocInternalNew", "mi_malloc"}) table.add_operators(marker);
  for (const char* name :
       {"__size_returning_new", "__size_returning_new_aligned", "tcmalloc_size_returning_operator_new"}) {
    table.functions.push_back({name, throwing(allocates(0))});
  }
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
  if (probe.operation != LB_OP_FREE) probe.flags |= LB_PROBE_EXITS;
  return function;
}

}  // namespace livebytes
