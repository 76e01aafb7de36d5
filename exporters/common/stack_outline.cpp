#include "exporters/common/stack_outline.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostLines = 8;
constexpr std::size_t kMostExtensionFrames = 3;
constexpr std::size_t kMostKernelFrames = 4;
constexpr std::size_t kLongestCycle = 6;
// Two frames of one name are more often a wrapper and its overload than recursion.
constexpr std::size_t kFewestRepeats = 3;

std::string place_of(const Frame& frame) {
  if (!frame.file.empty()) return source_place(frame);
  // A frame with no function already carries its module in its name.
  return frame.module && !frame.function.empty() ? printable(frame.module->name) : "";
}

OutlineLine line_for(const FrameRef& frame, FrameNames& names) {
  const FrameName& name = names.of(frame);
  return {.kind = name.own ? OutlineLine::Kind::kProgram : OutlineLine::Kind::kLibrary,
          .text = name.text,
          .place = place_of(*frame)};
}

// Of a run of library frames only the outermost is left: it is the call that the program made.
Frames without_library_insides(std::span<const FrameRef> frames, FrameNames& names) {
  Frames kept;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const bool inside = names.of(frames[i]).role != FrameRole::kProgram && i + 1 < frames.size() &&
                        names.of(frames[i + 1]).role == FrameRole::kStandardLibrary;
    if (!inside) kept.push_back(frames[i]);
  }
  return kept;
}

// libc takes so many frames to abort that they would crowd out the program's. The call that it made is kept.
std::span<const FrameRef> without_aborting(std::span<const FrameRef> frames) {
  const auto in_libc = [](const FrameRef& frame) { return is_in_libc(*frame); };
  const auto program = std::find_if_not(frames.begin(), frames.end(), in_libc);
  const bool aborts =
      std::any_of(frames.begin(), program, [](const FrameRef& frame) { return frame->function == "abort"; });
  return aborts && program != frames.end() ? std::span(program - 1, frames.end()) : frames;
}

// Where none of the Python frames is the user's, as in an installed program, all of them are kept.
Frames without_interpreter_and_frameworks(const Frames& frames, const Frame& user) {
  Frames kept;
  bool in_extension = true;
  for (const FrameRef& frame : frames) {
    if (is_managed(*frame)) {
      in_extension = false;
      if (authorship_of(*frame) == authorship_of(user)) kept.push_back(frame);
    } else if (in_extension && kept.size() < kMostExtensionFrames && authorship_of(*frame) == Authorship::kUser) {
      kept.push_back(frame);
    }
  }
  return kept;
}

// A deep library would crowd out the frame to blame. Its innermost frames stay, and the call that led into it.
std::span<const FrameRef> crowding_library_frames(const Frames& kept, const FrameRef* blamed) {
  constexpr std::ptrdiff_t kInnermost = 2;
  const auto place = blamed ? std::ranges::find(kept, *blamed) : kept.end();
  if (place == kept.end() || is_managed(**place) || place - kept.begin() <= kInnermost + 2) return {};
  return {kept.begin() + kInnermost, place - 1};
}

std::vector<OutlineLine> headline_of(const Frames& frames, FrameNames& names) {
  std::string text = names.managed_headline(frames);
  if (text.empty()) return {};
  return {{.kind = OutlineLine::Kind::kProgram, .text = std::move(text)}};
}

bool same_function(const Frame& a, const Frame& b) {
  return a.function == b.function && a.module == b.module && (!is_managed(a) || a.file == b.file) &&
         (!a.function.empty() || a.address == b.address);
}

struct Cycle {
  std::size_t length = 1;
  std::size_t repeats = 1;
};

Cycle cycle_at_start(std::span<const FrameRef> frames) {
  for (std::size_t length = 1; length <= kLongestCycle; ++length) {
    std::size_t end = length;
    while (end < frames.size() && same_function(*frames[end], *frames[end - length])) ++end;
    if (end / length >= kFewestRepeats) return {length, end / length};
  }
  return {};
}

// For frames that are all the kernel's, or none.
std::vector<OutlineLine> outline_one_side(const Frames& frames, FrameNames& names) {
  Frames kept = without_library_insides(without_aborting(names.own_frames(frames)), names);
  if (const Frame* user = user_frame(frames)) kept = without_interpreter_and_frameworks(kept, *user);
  std::vector<OutlineLine> lines = headline_of(frames, names);
  std::span<const FrameRef> rest = kept;
  if (const auto hidden = crowding_library_frames(kept, names.blamed_frame(frames)); !hidden.empty()) {
    for (const FrameRef& frame : std::span(rest.data(), hidden.data())) lines.push_back(line_for(frame, names));
    lines.push_back({.text = fmt::format("... {} more frames of libraries", hidden.size())});
    rest = rest.subspan(hidden.data() - rest.data() + hidden.size());
  }
  // The last line goes to the last frame rather than to a remark that one is missing.
  while (!rest.empty() && (lines.size() + 1 < kMostLines || rest.size() == 1)) {
    const auto [length, repeats] = cycle_at_start(rest);
    for (const FrameRef& frame : rest.first(length)) lines.push_back(line_for(frame, names));
    if (length > 1) {
      lines.push_back({.text = fmt::format("... the {} frames above, {} times in all", length, repeats)});
    } else if (repeats > 1) {
      lines.back().text += fmt::format(" (x{})", repeats);
    }
    rest = rest.subspan(length * repeats);
  }
  if (!rest.empty()) lines.push_back({.text = fmt::format("... {} more frames", rest.size())});
  return lines;
}

}  // namespace

std::vector<OutlineLine> list_frames(const Frames& frames, FrameNames& names) {
  std::vector<OutlineLine> lines = headline_of(frames, names);
  for (const FrameRef& frame : frames) lines.push_back(line_for(frame, names));
  return lines;
}

std::vector<OutlineLine> outline_frames(const Frames& frames, FrameNames& names) {
  const auto first_user = std::ranges::find_if_not(frames, [](const FrameRef& frame) { return is_in_kernel(*frame); });
  if (first_user == frames.begin() || first_user == frames.end()) return outline_one_side(frames, names);
  const Frames in_kernel(frames.begin(), first_user);
  const std::span<const FrameRef> called = names.own_frames(in_kernel);
  std::vector<OutlineLine> lines;
  const std::size_t shown = called.size() > kMostKernelFrames + 1 ? kMostKernelFrames : called.size();
  for (const FrameRef& frame : called.first(shown)) lines.push_back(line_for(frame, names));
  if (shown < called.size())
    lines.push_back({.text = fmt::format("... {} more frames of the kernel", called.size() - shown)});
  std::ranges::move(outline_one_side(Frames(first_user, frames.end()), names), std::back_inserter(lines));
  return lines;
}

}  // namespace livebytes
