// Runs each parser on any bytes. libFuzzer searches for inputs, and the unit tests replay those in inputs/.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

#include "base/byte_reader.h"
#include "base/unique_fd.h"

namespace livebytes::fuzz {

void unwind(Bytes input);
void binary(Bytes input);
void python(Bytes input);
void proc(Bytes input);
void recording(Bytes input);
void suppressions(Bytes input);
void config(Bytes input);
void heap(Bytes input);
void python_heap(Bytes input);
void runtimes(Bytes input);
void core(Bytes input);
void machine_code(Bytes input);
void cgroup(Bytes input);
void process(Bytes input);
void flags(Bytes input);
void text(Bytes input);
void screen(Bytes input);
void http(Bytes input);

struct Target {
  std::string_view name;
  void (*run)(Bytes);
};

inline constexpr std::array kTargets{
    Target{"unwind", unwind},     Target{"binary", binary},       Target{"python", python},
    Target{"proc", proc},         Target{"recording", recording}, Target{"suppressions", suppressions},
    Target{"config", config},     Target{"heap", heap},           Target{"python_heap", python_heap},
    Target{"runtimes", runtimes}, Target{"core", core},           Target{"machine_code", machine_code},
    Target{"cgroup", cgroup},     Target{"process", process},     Target{"flags", flags},
    Target{"text", text},         Target{"screen", screen},       Target{"http", http}};

// Throws, which ends the fuzzer and fails a unit test.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

UniqueFd file_holding(Bytes bytes);

}  // namespace livebytes::fuzz
