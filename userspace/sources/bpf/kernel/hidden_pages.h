// Lets the probes read the pages that NUMA balancing hides. See bpf/probes/hidden_pages.h.
#pragma once

#include <cstdint>
#include <optional>

#include "abi/hidden_pages.h"
#include "model/warning.h"

namespace livebytes {

class HiddenPages {
 public:
  // Looks up the kernel's variables, if this machine may hide pages.
  HiddenPages();

  // Without them, the probes are loaded without their code for hidden pages.
  [[nodiscard]] bool has_variables() const { return map_variable_ != 0; }

  // Fills `paging`, and tries it on a hidden page of this process. If that fails, it is left off, with a warning if
  // balancing is on.
  std::optional<Warning> set_up_paging(int test_program, std::uint64_t address_mask, lb_paging& paging) const;

 private:
  bool reads_own_hidden_page(int test_program, std::uint64_t address_mask, lb_paging& paging) const;

  std::uint64_t map_variable_ = 0;
  std::uint64_t mask_variable_ = 0;
  std::uint64_t end_variable_ = 0;
};

}  // namespace livebytes
