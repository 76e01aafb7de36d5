#include "sources/bpf/count/code_objects.h"

namespace livebytes {

void CodeObjects::add(std::uint64_t id, CodeObject code) {
  entries_.try_emplace(id, Entry{std::move(code)}).first->second.state = Used{};
}

FrameRef CodeObjects::frame_at(std::uint64_t value, int minor) {
  static const FrameRef unknown = std::make_shared<Frame>(Frame{.language = Language::kPython});
  const auto found = entries_.find(value >> LB_POSITION_BITS);
  if (found == entries_.end()) return unknown;
  auto& [code, frames, state] = found->second;
  state = Used{};
  if (code.name == "__init__" && code.file == "__init__") return nullptr;
  const std::uint32_t position = value & ((1U << LB_POSITION_BITS) - 1);
  FrameRef& frame = frames[position];
  if (!frame) {
    frame = std::make_shared<Frame>(Frame{.language = Language::kPython,
                                          .function = code.name,
                                          .file = code.file,
                                          .line = line_at(code, position, minor)});
  }
  return frame;
}

void CodeObjects::keep_for(std::span<const std::uint64_t> words) {
  for (const std::uint64_t word : words) {
    if (word >> LB_WORD_SHIFT != LB_WORD_PYTHON) continue;
    const auto found = entries_.find((word & LB_WORD_VALUE_MASK) >> LB_POSITION_BITS);
    if (found != entries_.end()) found->second.state = Used{};
  }
}

void CodeObjects::reclaim(const ReclaimClock& clock, const std::function<void(std::uint64_t id)>& forget) {
  // Long enough that the code of a large import is not sent again and again.
  constexpr Duration kKeptUnused = std::chrono::seconds(10);
  for (auto next = entries_.begin(); next != entries_.end();) {
    auto& state = next->second.state;
    if (std::holds_alternative<Used>(state)) state = Unused{clock.now};
    if (const auto* unused = std::get_if<Unused>(&state); unused && clock.now - unused->since >= kKeptUnused) {
      forget(next->first);
      state = Forgotten{clock.time_of_forgetting()};
    }
    const auto* forgotten = std::get_if<Forgotten>(&state);
    next = forgotten && clock.is_safe_after(forgotten->at) ? entries_.erase(next) : std::next(next);
  }
}

}  // namespace livebytes
