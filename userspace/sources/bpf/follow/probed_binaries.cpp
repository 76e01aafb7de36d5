#include "sources/bpf/follow/probed_binaries.h"

#include "base/units.h"

namespace livebytes {
namespace {

// All of its probes go, as blocks whose frees were missed would look like a leak.
ProbedBinaryRef without_probes(const ProbedBinaryRef& original) {
  auto probed = std::make_shared<ProbedBinary>(*original);
  probed->original = original;
  probed->plan = {
      .allocator_code = original->plan.allocator_code,
      .has_hidden_allocator = original->plan.has_hidden_allocator || original->plan.views.contains(View::kHeap)};
  probed->warnings.push_back(
      {"the allocator in " + original->binary().path +
           " is not traced, as the process runs a copy of that code, in which probes cannot fire",
       "turn off its moving of code to huge pages, or read the objects and resident views, which need no probes"});
  return probed;
}

}  // namespace

ProbedBinaries::ProbedBinaries(CodeStore& code, const TraceSettings& settings)
    : code_(code), options_(settings.plan), binaries_(settings.debuginfod_urls) {
  for (std::uint32_t module = 1; module < LB_MAX_MODULES; ++module) free_modules_.push_back(module);
}

Result<ProbedBinaryRef> ProbedBinaries::load(const ProcessImage& process, const CodeMapping& code) {
  const auto loaded = LB_TRY(binaries_.load(process, code.source));
  const auto known = entries_.find(loaded.get());
  ProbedBinaryRef probed = known == entries_.end() ? LB_TRY(prepare(loaded)) : known->second.probed;
  entries_[loaded.get()] = {probed, monotonic_now()};
  const auto lies_in_a_copy = [&](const PlannedProbe& planned) {
    return std::ranges::any_of(code.copied, [&](const AddressRange& range) { return range.contains(planned.offset); });
  };
  return std::ranges::any_of(probed->plan.probes, lies_in_a_copy) ? without_probes(probed) : probed;
}

Result<ProbedBinaryRef> ProbedBinaries::prepare(const std::shared_ptr<const LoadedBinary>& loaded) {
  if (free_modules_.empty()) return Error("no more than " + format_count(LB_MAX_MODULES - 1) + " files can be in use");
  ProbedBinary probed{loaded, free_modules_.front(), plan_probes(*loaded->binary, options_)};
  free_modules_.pop_front();
  probed.warnings = probed.plan.skipped;
  probed.warnings.insert(probed.warnings.end(), loaded->warnings.begin(), loaded->warnings.end());
  store_unwind_table(probed);
  return std::make_shared<const ProbedBinary>(std::move(probed));
}

void ProbedBinaries::store_unwind_table(ProbedBinary& probed) {
  const ElfFile& file = probed.binary().file;
  const Section* section = file.section(".eh_frame");
  // Tools that patch a binary can move its code and leave the build id as it was.
  const std::string key = file.build_id() + (section ? "@" + std::to_string(section->address) : "");
  if (!file.build_id().empty() && (probed.unwind_table = unwind_tables_[key].lock())) return;

  const auto warn = [&](const std::string& reason) {
    probed.warnings.push_back({"stacks may stop in " + probed.binary().path + ": " + reason, ""});
  };
  const auto table = build_unwind_table(file);
  auto stored = table ? code_.store(*table) : table.error();
  probed.unwind_table = stored ? stored.take() : std::make_shared<const StoredUnwindTable>();
  if (!stored) return warn(stored.error().text());
  if (table->damaged) return warn("its unwind information is damaged");
  unwind_tables_[key] = probed.unwind_table;
}

void ProbedBinaries::drop_unused() {
  constexpr Duration kKeepUnused = std::chrono::seconds(3);
  const Duration now = monotonic_now();
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = next->second;
    if (entry.probed.use_count() > 1) entry.last_used = now;
    const bool expired = now - entry.last_used > kKeepUnused;
    if (expired) free_modules_.push_back(entry.probed->module);
    next = expired ? entries_.erase(next) : std::next(next);
  }
  std::erase_if(unwind_tables_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace livebytes
