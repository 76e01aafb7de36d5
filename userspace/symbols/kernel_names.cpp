#include "symbols/kernel_names.h"

#include <bcc/bcc_syms.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

constexpr int kKernelPid = -1;
constexpr std::size_t kMaxKallsymsBytes = 256 << 20;
// Symbols have no sizes, so the last before a gap would take all addresses in it.
constexpr std::uint64_t kLongestFunction = 64 << 10;
// For a module that has been loaded since.
constexpr Duration kReadAgainAfter = std::chrono::seconds(10);

bool is_tracing(const Frame& frame) {
  return frame.function.empty() ||
         contains_any(frame.function, {"bpf_prog_", "bpf_trace_", "bpf_trampoline", "bpf_get_stack", "__traceiter_",
                                       "__probestub_", "ftrace_", "kprobe_"}) ||
         frame.function.starts_with("trace_");
}

}  // namespace

std::string read_kallsyms() {
  auto text = read_file("/proc/kallsyms", kMaxKallsymsBytes);
  return text ? std::move(*text) : "";
}

std::uint64_t address_in_kallsyms(std::string_view text, std::string_view name) {
  const std::size_t found = text.find(" " + std::string(name) + "\n");
  if (found == std::string_view::npos) return 0;
  std::string_view line = text.substr(text.rfind('\n', found) + 1);
  return parse_number<std::uint64_t>(take_field(line, ' '), 16).value_or(0);
}

std::vector<KernelSymbol> parse_kallsyms(std::string_view text) {
  std::vector<KernelSymbol> symbols;
  while (!text.empty()) {
    std::string_view line = take_field(text, '\n');
    const std::uint64_t address = parse_number<std::uint64_t>(take_field(line, ' '), 16).value_or(0);
    const std::string type = lowercase(take_field(line, ' '));
    const std::string_view name = take_field(line, '\t');
    const std::string_view module = line.size() > 2 ? line.substr(1, line.size() - 2) : "kernel";
    if (address != 0 && (type == "t" || type == "w"))
      symbols.push_back({address, std::string(name), std::string(module)});
  }
  std::ranges::stable_sort(symbols, {}, &KernelSymbol::address);
  return symbols;
}

void KernelNames::FreeCache::operator()(void* cache) const { bcc_free_symcache(cache, kKernelPid); }

void KernelNames::read_symbols() {
  read_at_ = monotonic_now();
  // Before version 0.29, bcc refuses any user but root, whatever its capabilities.
  if (geteuid() == 0) return cache_.reset(bcc_symcache_new(kKernelPid, nullptr));
  symbols_ = parse_kallsyms(read_kallsyms());
}

std::optional<KernelSymbol> KernelNames::find(std::uint64_t address) {
  KernelSymbol found;
  if (bcc_symbol symbol{}; cache_ && bcc_symcache_resolve_no_demangle(cache_.get(), address, &symbol) == 0) {
    found = {address - symbol.offset, symbol.name, symbol.module};
  } else if (const auto after = std::ranges::upper_bound(symbols_, address, {}, &KernelSymbol::address);
             after != symbols_.begin()) {
    found = *std::prev(after);
  }
  return address - found.address < kLongestFunction ? std::optional(std::move(found)) : std::nullopt;
}

FrameRef KernelNames::frame_at(std::uint64_t address) {
  FrameRef& known = frames_[address];
  if (known) return known;
  if (!read_at_) read_symbols();
  auto symbol = find(address);
  if (!symbol && has_named_any_ && monotonic_now() - read_at_.value_or(Duration()) > kReadAgainAfter) {
    read_symbols();
    symbol = find(address);
  }
  Frame frame{.language = Language::kKernel, .address = address};
  if (symbol) {
    has_named_any_ = true;
    std::shared_ptr<const Module>& module = modules_[symbol->module];
    if (!module) module = std::make_shared<Module>(Module{symbol->module, "[" + symbol->module + "]"});
    // The compiler's copies, such as "dup_mm.constprop.0", go by the function's name.
    frame.function = symbol->name.substr(0, symbol->name.find('.', 1));
    frame.module = module;
  }
  return known = std::make_shared<Frame>(std::move(frame));
}

Frames KernelNames::name(std::span<const std::uint64_t> addresses) {
  Frames frames;
  for (const std::uint64_t address : addresses) frames.push_back(frame_at(address - 1));
  const auto first = std::ranges::find_if_not(frames, [](const FrameRef& frame) { return is_tracing(*frame); });
  if (first != frames.end()) frames.erase(frames.begin(), first);
  return frames;
}

std::optional<Warning> KernelNames::warning() const {
  if (frames_.empty() || has_named_any_) return std::nullopt;
  return Warning{"the kernel hides its addresses, so its frames have no names, and slabs are also counted as pages",
                 "give livebytes CAP_SYSLOG, and set kernel.kptr_restrict to 1 or less"};
}

}  // namespace livebytes
