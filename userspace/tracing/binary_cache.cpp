#include "tracing/binary_cache.h"

#include <sys/stat.h>

#include <cerrno>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace livebytes {
namespace {

constexpr Duration kKeepUnused = std::chrono::seconds(3);
constexpr std::uint64_t kLargeBinaryBytes = 64 << 20;

void load_interpreter(LoadedBinary& loaded) {
  auto interpreter = find_interpreter(*loaded.binary);
  if (!interpreter) {
    loaded.warnings.push_back({"stacks have no Python frames, as " + loaded.binary->path +
                                   " cannot be read: " + interpreter.error().message(),
                               "use a standard build of CPython 3.7 or later"});
  } else if (*interpreter) {
    loaded.interpreter = std::make_shared<Interpreter>(std::move(**interpreter));
    if (loaded.interpreter->caveat) loaded.warnings.push_back(*loaded.interpreter->caveat);
  }
}

}  // namespace

BinaryCache::BinaryCache(CodeStore& code, PlanOptions options) : code_(code), options_(std::move(options)) {
  for (std::uint32_t module = 1; module < LB_MAX_MODULES; ++module) free_modules_.push_back(module);
}

Result<std::shared_ptr<const LoadedBinary>> BinaryCache::load(int tid, const Mapping& mapping) {
  UniqueFd file = LB_TRY(open_mapped_file(tid, mapping));
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return Error::from_errno(errno, "examine it");
  const FileKey key{status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  if (const auto known = files_.find(key); known != files_.end()) {
    known->second.last_used = monotonic_now();
    return known->second.loaded;
  }
  if (free_modules_.empty()) return Error("no more than " + format_count(LB_MAX_MODULES - 1) + " files can be in use");

  auto loaded = std::make_shared<LoadedBinary>();
  loaded->binary = std::make_shared<Binary>(LB_TRY(open_binary(std::move(file), mapping.path, proc_path(tid, "root"))));
  if (loaded->binary->file.cpu() != kHostCpu) return Error("it is for another CPU");
  if (const std::uint64_t size = loaded->binary->file.size(); size >= kLargeBinaryBytes) {
    log_line("loading " + std::string(base_name(mapping.path)) + " (" + format_bytes(size) + ")");
  }
  loaded->module = free_modules_.front();
  free_modules_.pop_front();
  loaded->plan = plan_probes(*loaded->binary, options_);
  loaded->warnings = loaded->plan.skipped;
  if (loaded->binary->file.has_damaged_sections()) {
    loaded->warnings.push_back({mapping.path + " has damaged section headers, so its functions may be missed",
                                "replace it with a sound copy"});
  }
  loaded->symbolizer = std::make_shared<Symbolizer>(loaded->binary, loaded->plan.has_python);
  if (loaded->plan.has_python) load_interpreter(*loaded);
  load_table(*loaded);
  return files_.emplace(key, Entry{loaded, monotonic_now()}).first->second.loaded;
}

void BinaryCache::load_table(LoadedBinary& loaded) {
  const ElfFile& file = loaded.binary->file;
  const Section* section = file.section(".eh_frame");
  // Tools that patch a binary can move its code and leave the build id as it was.
  const std::string key = file.build_id() + (section ? "@" + std::to_string(section->address) : "");
  if (!file.build_id().empty() && (loaded.table = tables_[key].lock())) return;

  const auto warn = [&](const std::string& reason) {
    loaded.warnings.push_back({"stacks may stop in " + loaded.binary->path + ": " + reason, ""});
  };
  const auto table = build_unwind_table(file);
  auto stored = table ? code_.store(*table) : table.error();
  loaded.table = stored ? stored.take() : std::make_shared<const StoredTable>();
  if (!stored) return warn(stored.error().text());
  if (table->damaged) return warn("its unwind information is damaged");
  tables_[key] = loaded.table;
}

void BinaryCache::drop_unused() {
  const Duration now = monotonic_now();
  for (auto next = files_.begin(); next != files_.end();) {
    Entry& entry = next->second;
    if (entry.loaded.use_count() > 1) entry.last_used = now;
    const bool expired = now - entry.last_used > kKeepUnused;
    if (expired) free_modules_.push_back(entry.loaded->module);
    next = expired ? files_.erase(next) : std::next(next);
  }
  std::erase_if(tables_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace livebytes
