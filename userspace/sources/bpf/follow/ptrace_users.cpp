#include "sources/bpf/follow/ptrace_users.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "elf/section_search.h"
#include "process/identity.h"
#include "process/live_process.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t kMostSearchedBytes = 4 << 20;
constexpr std::size_t kMostMessages = 8;
constexpr std::array kLeakCheckers{"libasan.so"sv, "liblsan.so"sv, "libhwasan.so"sv, "libclang_rt.asan"sv};
// These can call ptrace, but do not when they only run a command.
constexpr std::array kLaunchers{"sudo"sv, "perf"sv};

bool section_has(const ElfFile& file, std::string_view name, std::span<const std::string_view> texts) {
  const auto bytes = start_of_section(file, name, kMostSearchedBytes);
  return std::ranges::any_of(texts, [&](std::string_view text) { return has_text(bytes, text); });
}

bool preloads_leak_checker(int pid) {
  constexpr std::string_view kPreload = "LD_PRELOAD=";
  // Most programs preload nothing, and then the environment is read only once.
  return has_variable(pid, kPreload) &&
         std::ranges::any_of(kLeakCheckers, [&](std::string_view name) { return has_variable(pid, kPreload, name); });
}

// Empty if the program that the process has just become has no use for ptrace.
std::string use_of_ptrace(int pid) {
  auto opened = open_regular_file(proc_path(pid, "exe"));
  const Result<ElfFile> file = opened ? ElfFile::open(opened.take()) : opened.error();
  if (!file) return "";
  // A sanitizer that is linked in starts from .preinit_array, which few other programs have.
  const bool checks_leaks =
      section_has(*file, ".dynstr", kLeakCheckers) || preloads_leak_checker(pid) ||
      (file->section(".preinit_array") && section_has(*file, ".rodata", std::array{"LeakSanitizer"sv}));
  if (!checks_leaks && !section_has(*file, ".dynstr", std::array{"\0ptrace\0"sv})) return "";
  const std::string name = read_comm(pid).value_or("a program");
  if (checks_leaks) return name + " needs ptrace for its sanitizer's leak check";
  return std::ranges::count(kLaunchers, name) == 0 ? name + " uses ptrace itself" : "";
}

bool has_mapped_libc(int pid) {
  const auto mappings = LiveProcess(pid).mappings();
  return !mappings || std::ranges::any_of(*mappings, [](const Mapping& mapping) {
    const std::string_view name = base_name(mapping.path);
    return mapping.executable &&
           (name.starts_with("libc.so") || name.starts_with("libc-") || name.starts_with("ld-musl"));
  });
}

}  // namespace

bool PtraceUsers::should_let_go(const Stop& stop) {
  if (stop.ended() || stop.after_exec()) loading_.erase(stop.tid);
  if (stop.after_exec()) {
    if (std::string use = use_of_ptrace(stop.tid); !use.empty()) loading_[stop.tid] = std::move(use);
  }
  if (!loading_.contains(stop.tid) || !has_mapped_libc(stop.tid)) return false;
  const std::string use = std::move(loading_.extract(stop.tid).mapped());
  if (told_.size() < kMostMessages && told_.insert(use).second)
    log_line(use + ", so it is no longer held; what it loads or starts is probed a little late");
  return true;
}

}  // namespace livebytes
