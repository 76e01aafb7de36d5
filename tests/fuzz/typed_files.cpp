// The files that people type, and the values in them.
#include <algorithm>

#include "analysis/filter.h"
#include "base/config_file.h"
#include "base/units.h"
#include "recording/reader.h"
#include "sources/bpf/plan/functions.h"
#include "tests/fuzz/sound_recordings.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

// As Notepad would save it, where that means the same.
std::optional<std::string> with_bom_and_crlf(std::string_view text) {
  if (std::any_of(text.begin(), text.end(), [](char c) { return c == '\r' || (c & 0x80) != 0; })) return std::nullopt;
  std::string saved = "\ufeff";
  for (const char letter : text) saved += letter == '\n' ? " \r\n" : std::string(1, letter);
  return saved;
}

}  // namespace

void suppressions(Bytes input) {
  const auto patterns = parse_suppressions(as_text(input));
  if (!patterns) return;
  if (const auto saved = with_bom_and_crlf(as_text(input))) {
    const auto again = parse_suppressions(*saved);
    require(again && *again == *patterns, "a BOM and CRLF change nothing");
  }
  for (const SoundRecording& sound : sound_recordings()) {
    for (const Filter& filter : {Filter{.suppressions = *patterns}, Filter{.matches = *patterns}}) {
      Snapshot snapshot = *sound.end;
      apply_filter(filter, snapshot);
      require(snapshot.stacks.size() <= sound.end->stacks.size(), "a filter adds no stack");
    }
  }
}

void config(Bytes input) {
  const auto entries = parse_config(as_text(input));
  if (!entries) return;
  if (const auto saved = with_bom_and_crlf(as_text(input))) {
    const auto again = parse_config(*saved);
    const auto same = [](const ConfigEntry& a, const ConfigEntry& b) { return a.flag == b.flag && a.value == b.value; };
    require(again && std::equal(again->begin(), again->end(), entries->begin(), entries->end(), same),
            "a BOM and CRLF change nothing");
  }
  for (const ConfigEntry& entry : *entries) {
    if (const auto size = parse_size(entry.value)) format_bytes(*size);
    if (const auto moment = parse_moment(entry.value)) {
      require(moment->time >= Duration(), "a time is not negative");
      format_duration(moment->time);
    }
    (void)parse_pool_function(entry.value);
  }
}

}  // namespace livebytes::fuzz
