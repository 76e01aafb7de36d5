// Lets the probes read the pages that NUMA balancing hides. See bpf/probes/hidden_pages.h.
#pragma once

#include <optional>

#include "abi/hidden_pages.h"
#include "model/warning.h"

namespace livebytes {

// Also if balancing is off now: it can be turned on, and what it has hidden stays so.
bool may_hide_pages();

// Fills `paging`, and tries it on a hidden page of this process. If that fails, it is left off, with a warning if
// balancing is on.
std::optional<Warning> set_up_paging(int test_program, lb_paging& paging);

}  // namespace livebytes
