#include "python_heap/frames.h"

#include <algorithm>

#include "python_heap/module_objects.h"

namespace livebytes {
namespace {

constexpr std::size_t kMostThreadStates = 1024, kMostRunningFrames = 8192, kDeepestStack = 256;
constexpr std::size_t kMostCodes = 16 << 10, kMostVariables = 256;

}  // namespace

const std::vector<std::uint64_t>& FrameReader::variables_of(std::uint64_t code) {
  const auto [entry, is_new] =
      variables_.try_emplace(variables_.size() < kMostCodes || variables_.contains(code) ? code : 0);
  std::vector<std::uint64_t>& names = entry->second;
  if (!is_new || !reader_.is_a(entry->first, PythonType::Family::kCode)) return names;
  const HeapLayout& at = reader_.layout();
  for (const std::uint16_t field : {at.code_variables, at.code_cells, at.code_free_variables}) {
    if (field != 0) std::ranges::copy(reader_.tuple_items(reader_.word(code + field)), std::back_inserter(names));
  }
  if (names.size() > kMostVariables) names = std::vector<std::uint64_t>();
  return names;
}

std::string FrameReader::name_of(std::uint64_t code, std::size_t slot) {
  const std::vector<std::uint64_t>& names = variables_of(code);
  if (slot >= names.size()) return "";
  const std::string variable = reader_.name_at(names[slot]).text;
  const std::string function =
      reader_.name_at(reader_.word(code + reader_.interpreter().layout.code_qualified_name)).text;
  return variable.empty() || function.empty() ? "" : function + ".<locals>." + variable;
}

bool FrameReader::is_users(std::uint64_t code) {
  const auto [known, is_new] = is_users_.try_emplace(code);
  if (is_new)
    known->second = is_users_file(reader_.text_at(reader_.word(code + reader_.interpreter().layout.code_file)).text);
  return known->second;
}

void FrameReader::add_thread(std::uint64_t state, std::vector<FrameSlots>& frames) {
  const lb_python_layout& at = reader_.interpreter().layout;
  const int minor = reader_.interpreter().minor;
  std::uint64_t frame = reader_.word(state + at.thread_frame);
  if (minor == 11 || minor == 12) frame = reader_.word(frame + at.cframe_frame);
  const auto outer = static_cast<std::ptrdiff_t>(frames.size());
  for (std::size_t depth = 0; frame != 0 && depth < kDeepestStack && frames.size() < kMostRunningFrames; ++depth) {
    const std::uint64_t code = untagged(reader_.word(frame + at.frame_code));
    FrameSlots slots{code, reader_.words(frame + reader_.layout().frame_slots, variables_of(code).size())};
    std::ranges::transform(slots.values, slots.values.begin(), untagged);
    slots.is_users = is_users(code);
    frames.push_back(std::move(slots));
    frame = reader_.word(frame + at.frame_previous);
  }
  std::reverse(frames.begin() + outer, frames.end());
}

std::vector<FrameSlots> FrameReader::running(std::uint64_t runtime) {
  const lb_python_layout& at = reader_.interpreter().layout;
  std::vector<std::uint64_t> states;
  std::size_t steps = 0;
  for (std::uint64_t interpreter = reader_.word(runtime + at.runtime_interpreters);
       interpreter != 0 && ++steps < kMostThreadStates; interpreter = reader_.word(interpreter + at.interpreter_next)) {
    for (std::uint64_t state = reader_.word(interpreter + at.interpreter_threads);
         state != 0 && ++steps < kMostThreadStates; state = reader_.word(state + at.thread_next))
      states.push_back(state);
  }
  // The oldest thread is the likeliest to have made what several use.
  std::ranges::reverse(states);
  std::vector<FrameSlots> frames;
  for (const std::uint64_t state : states) add_thread(state, frames);
  return frames;
}

std::optional<std::uint64_t> FrameReader::offset_of_slots(const PythonType& type, Words object) const {
  const HeapLayout& at = reader_.layout();
  const bool has_one = at.generator_frame != 0
                           ? type.family == PythonType::Family::kGenerator
                           : type.family == PythonType::Family::kFrame && field_in(object, at.frame_generator) != 0;
  return has_one ? std::optional<std::uint64_t>(at.generator_frame + at.frame_slots) : std::nullopt;
}

FrameSlots FrameReader::suspended(std::uint64_t address, Words object) {
  const HeapLayout& at = reader_.layout();
  const int minor = reader_.interpreter().minor;
  const std::uint64_t first = at.generator_frame + at.frame_slots;
  // A generator that has ended keeps the addresses of what it had.
  const bool has_ended = minor >= 11 && minor < 14 && field_in<std::int8_t>(object, at.generator_state) > 0;
  if (has_ended || first / kWordBytes >= object.size()) return {};
  const Words frame = object.subspan(at.generator_frame / kWordBytes);
  const Words slots = object.subspan(first / kWordBytes);
  const std::uint64_t code = untagged(field_in(frame, reader_.interpreter().layout.frame_code));
  const auto slots_before = [&](std::uint16_t pointer) {
    return (field_in(frame, pointer) - address - first) / kWordBytes;
  };
  const std::int64_t depth = field_in<std::int32_t>(frame, at.frame_top);
  std::uint64_t count = minor < 10 || minor >= 14 ? slots_before(at.frame_top) : depth;
  if (minor == 10) count += slots_before(at.frame_stack);
  // While it runs, the top of its stack is not kept there.
  if (count > slots.size() || (minor == 10 && depth < 0)) count = std::min(variables_of(code).size(), slots.size());
  FrameSlots found{code};
  std::ranges::transform(slots.first(count), std::back_inserter(found.values), untagged);
  return found;
}

}  // namespace livebytes
