// Lets the probes read the pages that NUMA balancing hides. See bpf/probes/hidden_pages.h.
#pragma once

#include <optional>

#include "abi/hidden_pages.h"
#include "model/warning.h"

namespace livebytes {

bool balances_numa();

// Fills `paging`, and tries it on a hidden page of this process. If that fails, it is left off, and the warning says
// so.
std::optional<Warning> set_up_paging(int test_program, lb_paging& paging);

}  // namespace livebytes
