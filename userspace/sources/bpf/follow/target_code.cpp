#include "sources/bpf/follow/target_code.h"

#include <sys/stat.h>

#include <bit>

#include "golang/version.h"
#include "process/live_process.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// 0 if it cannot be read.
std::uint64_t runtime_field(const lb_python& python, std::uint16_t offset, int tid) {
  std::array<std::uint8_t, sizeof(std::uint64_t)> bytes{};
  return LiveProcess(tid).read(python.runtime + offset, bytes) ? std::bit_cast<std::uint64_t>(bytes) : 0;
}

}  // namespace

Result<CodeMap::Changes> TargetCode::refresh(int tid) {
  auto changes = map_.refresh(LiveProcess(tid), context_.binaries);
  if (!changes) return changes.error().with_hint("tracing another user's process needs CAP_SYS_PTRACE");
  for (const CodeMap::Added& code : changes->added) add_binary(code, tid, changes->caveats);
  return changes;
}

void TargetCode::add_binary(const CodeMap::Added& code, int tid, std::vector<Warning>& caveats) {
  const ProbedBinary& probed = *code.probed;
  if (!binaries_.insert(code.probed).second) return;
  const std::shared_ptr<const Interpreter>& interpreter = probed.loaded->interpreter;
  context_.updates.post(ModuleMapped{process_, probed.module, probed.loaded->symbolizer, interpreter});
  caveats.insert(caveats.end(), probed.warnings.begin(), probed.warnings.end());
  is_go_ |= golang::holds_go(probed.binary().file);
  hides_heap_ |= probed.plan.has_hidden_allocator || (interpreter && interpreter->free_threaded);
  if (!interpreter || python_) return;

  lb_python python = python_.emplace(interpreter, tid).for_kernel(code, process_);
  // It may have shut down long ago, or before the process was forked.
  python.freezes = runtime_field(python, python.layout.runtime_finalizing, tid) == 0 || is_python_itself(tid);
  slot_.set_python(python);
  if (python_->uses_malloc()) return;
  has_births_ = probed.plan.has_births;
  if (probed.plan.why_no_births) caveats.push_back(*probed.plan.why_no_births);
  if (interpreter->inlined_allocator || has_births_)
    context_.updates.post(ViewInexact{.process = process_, .view = View::kPython, .sees_only_births = has_births_});
}

bool TargetCode::has_outlived_python(int tid) const {
  const lb_python& python = slot_.state().python;
  // Starting it again clears the mark, and unloading it leaves nothing to read.
  return python_ && !is_python_itself(tid) &&
         (runtime_field(python, python.layout.runtime_interpreters, tid) == 0 ||
          runtime_field(python, python.layout.runtime_finalizing, tid) == 0);
}

bool TargetCode::is_in_allocator(std::uint64_t frame) const {
  return std::ranges::any_of(binaries_, [&](const ProbedBinaryRef& probed) {
    const auto holds_it = [&](const CodeRange& code) { return code.contains(frame & LB_ADDRESS_MASK); };
    return probed->module == frame >> LB_MODULE_SHIFT && std::ranges::any_of(probed->plan.allocator_code, holds_it);
  });
}

void TargetCode::add_site(SiteFound site, int tid) {
  for (std::uint64_t& word : site.words) word = map_.place(word);
  site.inside_allocator = site.table == TableId{slot_.state().tables[LB_SLOT_MAPPED].id} &&
                          std::ranges::any_of(site.words, [this](std::uint64_t word) { return is_in_allocator(word); });
  const auto in_no_file = [](std::uint64_t word) { return word <= LB_ADDRESS_MASK; };
  if (!has_jit_frames_ && std::ranges::any_of(site.words, in_no_file)) {
    has_jit_frames_ = true;
    look_for_perf_map(tid);
  }
  context_.updates.post(std::move(site));
}

void TargetCode::add_code_part(const lb_code_event& event, Bytes object, int tid) {
  auto code = python_ ? python_->add_part(event, object, tid) : std::nullopt;
  if (code) context_.updates.post(CodeFound{process_, event.code, std::make_unique<CodeObject>(std::move(*code))});
}

void TargetCode::look_for_perf_map(int tid) {
  if (!has_jit_frames_) return;
  auto file = open_perf_map(tid);
  struct stat status {};
  if (!file || fstat(file->get(), &status) != 0 || std::exchange(perf_map_inode_, status.st_ino) == status.st_ino)
    return;
  context_.updates.post(PerfMapFound{process_, file.take()});
}

}  // namespace livebytes
