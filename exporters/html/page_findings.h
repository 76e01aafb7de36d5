// A page's findings, worst first, each with the row that it tells of.
#pragma once

#include "exporters/html/page_subject.h"

namespace livebytes {

PageJson page_findings(const PageSubject& subject);

}  // namespace livebytes
