// Keeps a stack that makes many files from having a row for each.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

// A label for both: the same, or what they begin with and a "*".
std::string common_file_label(std::string_view left, std::string_view right);

// Adds a row's figures to those of another.
void add_row(const Stack& row, Stack& sum);

// Rows of one stack must share their frames. Where it has more than a few files, those with less than a tenth of its
// bytes become one row, whose id differs with `salt`.
void fold_files(std::vector<Stack>& rows, std::uint64_t salt);

}  // namespace livebytes
