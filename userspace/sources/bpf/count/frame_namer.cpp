#include "sources/bpf/count/frame_namer.h"

#include <algorithm>

#include "abi/events.h"
#include "symbols/jit_frames.h"

namespace livebytes {
namespace {

std::string device_name(std::uint64_t value) {
  // c10::DeviceType. PyTorch's ROCm builds also say cuda.
  constexpr std::pair<std::uint64_t, const char*> kTypes[] = {
      {LB_DEVICE_UNTYPED, ""}, {1, "cuda:"}, {6, "hip:"}, {12, "xpu:"}, {20, "privateuseone:"}};
  std::string type = "type" + std::to_string(value >> 8) + ":";
  for (const auto& [number, name] : kTypes) {
    if (number == value >> 8) type = name;
  }
  return type + std::to_string(static_cast<std::int8_t>(value));
}

}  // namespace

void FrameNamer::add_module(std::uint32_t module, std::shared_ptr<Symbolizer> symbolizer,
                            std::shared_ptr<const Interpreter> interpreter) {
  modules_[module] = std::move(symbolizer);
  if (!interpreter || interpreter_) return;
  interpreter_ = std::move(interpreter);
  interpreter_module_ = module;
}

void FrameNamer::learn_names() {
  if (perf_map_ && perf_map_->refresh()) ++names_version_;
  std::uint32_t versions = 0;
  for (const auto& [number, symbolizer] : modules_) versions += symbolizer->refresh();
  if (std::exchange(debug_versions_, versions) != versions) ++names_version_;
}

void FrameNamer::add_warnings(std::vector<Warning>& warnings) const {
  constexpr std::size_t kMostWarnings = 32;
  for (const auto& [number, symbolizer] : modules_) {
    for (Warning& warning : symbolizer->warnings()) add_once(warnings, std::move(warning), kMostWarnings);
  }
}

void FrameNamer::name_native(std::uint64_t word, Named& named) {
  const std::uint64_t address = word & LB_ADDRESS_MASK;
  const Language language = perf_map_ ? perf_map_->language() : Language::kNative;
  if (const auto module = modules_.find(word >> LB_MODULE_SHIFT); module != modules_.end()) {
    const Frames& found = module->second->frames_at(address);
    if (module->second->awaits_download()) named.can_change = named.awaits_names = true;
    named.frames.insert(named.frames.end(), found.begin(), found.end());
    if (language == Language::kJavaScript && interprets_javascript(*found.back()))
      named.frames.back() = std::make_shared<Frame>(jit_frame(kInterpretedFrame, language, address));
    return;
  }
  const std::string_view function = perf_map_ ? perf_map_->name_at(address) : "";
  named.can_change = true;
  named.awaits_names |= function.empty();
  named.frames.push_back(std::make_shared<Frame>(jit_frame(function, language, address)));
}

bool FrameNamer::lies_in(const std::vector<CodeRange>& interpreter_code, std::uint64_t word) const {
  return word >> LB_MODULE_SHIFT == interpreter_module_ &&
         std::ranges::any_of(interpreter_code,
                             [&](const CodeRange& range) { return range.contains(word & LB_ADDRESS_MASK); });
}

// Up to 3.10, each call of the eval function runs one Python frame.
void FrameNamer::place_by_eval_frames(std::span<const std::uint64_t> native, bool complete, Placed& placed) const {
  std::vector<std::size_t> evals;
  for (std::size_t index = 0; index < native.size(); ++index) {
    if (lies_in(interpreter_->eval_code, native[index])) evals.push_back(index);
  }
  const Frames frames = std::exchange(placed.back(), {});
  // The innermost call may not have begun its frame yet.
  std::size_t next = complete && evals.size() > frames.size() ? evals.size() - frames.size() : 0;
  for (const FrameRef& frame : frames) placed[next < evals.size() ? evals[next++] : native.size()].push_back(frame);
}

FrameNamer::Named FrameNamer::name(std::span<const std::uint64_t> words, bool complete) {
  Named named;
  const auto is_native = [](std::uint64_t word) { return word >> LB_WORD_SHIFT < LB_WORD_PYTHON; };
  const auto native = words.first(std::find_if_not(words.begin(), words.end(), is_native) - words.begin());
  Placed placed(native.size() + 1);
  Frames& unplaced = placed.back();
  const int minor = interpreter_ ? interpreter_->minor : 0;
  for (const std::uint64_t word : words.subspan(native.size())) {
    const std::uint64_t kind = word >> LB_WORD_SHIFT;
    const std::uint64_t value = word & LB_WORD_VALUE_MASK;
    if (kind == LB_WORD_DEVICE) named.labels[kDeviceLabel] = device_name(value);
    if (word == lb_word(LB_WORD_MARK, LB_MARK_COPY)) named.labels[kCopyOnWriteLabel] = "true";
    if (word == lb_word(LB_WORD_MARK, LB_MARK_ARENA))
      unplaced.push_back(std::make_shared<Frame>(Frame{.function = kArenaFrame}));
    if (word == lb_word(LB_WORD_MARK, LB_MARK_FILLER))
      unplaced.push_back(std::make_shared<Frame>(Frame{.function = kFillerFrame}));
    if (FrameRef frame = kind == LB_WORD_PYTHON ? code_.frame_at(value, minor) : nullptr)
      unplaced.push_back(std::move(frame));
    // The kernel names the last native frame for whatever lies beyond the part of the stack that it could walk.
    if (kind == LB_WORD_HOST && value + 1 < native.size()) {
      placed[value].insert(placed[value].end(), unplaced.begin(), unplaced.end());
      unplaced.clear();
    }
  }
  if (interpreter_ && !interpreter_->eval_code.empty()) place_by_eval_frames(native, complete, placed);

  named.frames.reserve(words.size());
  for (std::size_t index = 0; index < placed.size(); ++index) {
    if (placed[index].empty() && index < native.size()) {
      name_native(native[index], named);
      if (interpreter_ && named.labels.contains(kCopyOnWriteLabel) &&
          lies_in(interpreter_->collector_code, native[index]))
        named.frames.push_back(std::make_shared<Frame>(Frame{.function = kCollectorFrame}));
    }
    named.frames.insert(named.frames.end(), placed[index].begin(), placed[index].end());
  }
  named.frames.shrink_to_fit();
  return named;
}

}  // namespace livebytes
