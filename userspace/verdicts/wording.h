// Turns what the rules have found about growth into findings.
#pragma once

#include "verdicts/attribution.h"

namespace livebytes {

// "3.12 MiB a second".
std::string format_rate(double per_second, const char* a_second = " a second", const char* an_hour = " an hour");
std::string format_share(double share);

// ", in /dev/shm/spool", or nothing.
std::string tell_label(const Stack& row);

// `level` is the total that the culprit has a share of, if there is one.
Finding describe_culprit(const Subject& subject, const Culprit& culprit, std::optional<Level> level);
Finding describe_inferred(const Subject& subject, const InferredCulprit& culprit, const Trend& trend);
Finding describe_unattributed(const Subject& subject, const Growth& growth, const Attribution& attribution);
// `per_second` is of address space.
Finding describe_thread_stacks(const Subject& subject, const Culprit& culprit, bool threads_have_ended);
Finding describe_unattributed_device(const Subject& subject, const Trend& trend);

}  // namespace livebytes
