#include "sources/bpf/kernel/hidden_pages.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>

#include "base/files.h"
#include "symbols/kernel_names.h"

namespace livebytes {
namespace {

#if defined(__aarch64__)
constexpr std::string_view kMapSymbol = "memstart_addr";
constexpr int kPhysicalBits = 48;
constexpr bool kMapFillsHighBits = true;
#else
constexpr std::string_view kMapSymbol = "page_offset_base";
constexpr int kPhysicalBits = 52;
constexpr bool kMapFillsHighBits = false;
#endif
// Only where memory can be encrypted, which takes a bit of the address.
constexpr std::string_view kMaskSymbol = "physical_mask";

lb_paging paging_for(std::uint64_t highest_address) {
  const auto page_shift = static_cast<__u32>(std::countr_zero(static_cast<unsigned>(getpagesize())));
  const auto address_bits = static_cast<__u32>(std::bit_width(highest_address));
  const __u32 index_bits = page_shift - 3;
  const __u64 last_address = (1ULL << address_bits) - 1;
  return {.last_address = last_address,
          .physical_mask = (1ULL << kPhysicalBits) - 1,
          .high_bits = kMapFillsHighBits ? ~last_address : 0,
          .page_shift = page_shift,
          .levels = (address_bits - page_shift + index_bits - 1) / index_bits};
}

bool is_other_than_zero(const char* path) {
  const auto text = read_file(path, 4096);
  return text && *text != "0\n";
}

bool balances_numa() { return is_other_than_zero("/proc/sys/kernel/numa_balancing"); }

// Also if balancing is off now: it can be turned on, and what it has hidden stays so.
bool may_hide_pages() { return balances_numa() || is_other_than_zero("/sys/devices/system/node/online"); }

}  // namespace

HiddenPages::HiddenPages() {
  if (!may_hide_pages()) return;
  const std::string listed = read_kallsyms();
  map_variable_ = address_in_kallsyms(listed, kMapSymbol);
  mask_variable_ = address_in_kallsyms(listed, kMaskSymbol);
  end_variable_ = address_in_kallsyms(listed, "max_pfn");
}

// PROT_NONE hides a page in the same way.
bool HiddenPages::reads_own_hidden_page(int test_program, std::uint64_t address_mask, lb_paging& paging) const {
  // The kernel takes this hint only if it has an extra level of tables, which it otherwise keeps from programs.
  auto* const hint = reinterpret_cast<void*>(1ULL << 51);  // NOLINT(performance-no-int-to-ptr)
  void* page = mmap(hint, sizeof(std::uint64_t), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  const auto address = reinterpret_cast<std::uint64_t>(page);
  *static_cast<std::uint64_t*>(page) = address;
  paging = paging_for(address | address_mask);
  const std::array arguments{map_variable_, mask_variable_, end_variable_, address};
  bpf_test_run_opts options{.sz = sizeof(options), .ctx_in = arguments.data(), .ctx_size_in = sizeof(arguments)};
  const bool is_read = mprotect(page, sizeof(address), PROT_NONE) == 0 &&
                       bpf_prog_test_run_opts(test_program, &options) == 0 && options.retval != 0;
  munmap(page, sizeof(address));
  return is_read;
}

std::optional<Warning> HiddenPages::set_up_paging(int test_program, std::uint64_t address_mask,
                                                  lb_paging& paging) const {
  if (has_variables() && reads_own_hidden_page(test_program, address_mask, paging)) return std::nullopt;
  paging.levels = 0;
  if (!balances_numa()) return std::nullopt;
  Warning warning{
      "the probes cannot read pages that NUMA balancing hides, so stacks may be incomplete or lack Python's frames",
      "set kernel.numa_balancing to 0 before the program starts"};
  if (end_variable_ == 0) {
    warning.remedy +=
        ", or let livebytes see the kernel's variables: that takes CAP_SYSLOG, a kernel.kptr_restrict of 1 "
        "or less, and a kernel with CONFIG_KALLSYMS_ALL";
  }
  return warning;
}

}  // namespace livebytes
