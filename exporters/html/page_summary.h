// The part of a page's data that is not about stacks or findings: the trace, its processes and its cgroups.
#pragma once

#include "exporters/html/page_subject.h"

namespace livebytes {

PageJson page_summary(const PageSubject& subject);

}  // namespace livebytes
