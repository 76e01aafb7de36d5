#include "sources/bpf/kernel/hidden_pages.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>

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

// PROT_NONE hides a page in the same way.
bool reads_own_hidden_page(int test_program, std::uint64_t map_symbol, std::uint64_t mask_symbol, lb_paging& paging) {
  // The kernel takes this hint only if it has an extra level of tables, which it otherwise keeps from programs.
  auto* const hint = reinterpret_cast<void*>(1ULL << 51);  // NOLINT(performance-no-int-to-ptr)
  void* page = mmap(hint, sizeof(std::uint64_t), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  const auto address = reinterpret_cast<std::uint64_t>(page);
  *static_cast<std::uint64_t*>(page) = address;
  // The program's name lies at the top of the main stack.
  paging = paging_for(std::max(address, reinterpret_cast<std::uint64_t>(program_invocation_name)));
  const std::array arguments{map_symbol, mask_symbol, address};
  bpf_test_run_opts options{.sz = sizeof(options), .ctx_in = arguments.data(), .ctx_size_in = sizeof(arguments)};
  const bool is_read = mprotect(page, sizeof(address), PROT_NONE) == 0 &&
                       bpf_prog_test_run_opts(test_program, &options) == 0 && options.retval != 0;
  munmap(page, sizeof(address));
  return is_read;
}

}  // namespace

bool balances_numa() {
  const auto mode = read_file("/proc/sys/kernel/numa_balancing", 64);
  return mode && *mode != "0\n";
}

std::optional<Warning> set_up_paging(int test_program, lb_paging& paging) {
  const std::string symbols = read_kallsyms();
  const std::uint64_t map_symbol = address_in_kallsyms(symbols, kMapSymbol);
  if (map_symbol != 0 &&
      reads_own_hidden_page(test_program, map_symbol, address_in_kallsyms(symbols, kMaskSymbol), paging))
    return std::nullopt;
  paging.levels = 0;
  const std::string turn_off = "set kernel.numa_balancing to 0";
  return Warning{
      "the probes cannot read pages that NUMA balancing hides, so stacks may be incomplete or lack Python's frames",
      map_symbol != 0 ? turn_off
                      : turn_off + ", or let livebytes find " + std::string(kMapSymbol) +
                            " in /proc/kallsyms: that takes CAP_SYSLOG, a kernel.kptr_restrict of 1 or less, "
                            "and a kernel with CONFIG_KALLSYMS_ALL"};
}

}  // namespace livebytes
