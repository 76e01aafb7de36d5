// A census of any process has hundreds of tiny rows, which every snapshot and the history would copy.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

// Sums them into one row for each view and reach, which has no type, holder or stack. Rows that grow are kept.
void fold_small_rows(std::vector<Stack>& rows);

}  // namespace livebytes
