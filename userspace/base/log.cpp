#include "base/log.h"

#include <atomic>
#include <cstdio>

#include "base/text.h"

namespace livebytes {
namespace {
std::atomic<bool> verbose_output{false};
}  // namespace

void log_line(std::string_view message) { std::fputs(("livebytes: " + printable(message) + "\n").c_str(), stderr); }

void set_verbose(bool verbose) { verbose_output = verbose; }
bool is_verbose() { return verbose_output; }

}  // namespace livebytes
