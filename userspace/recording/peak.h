// Finds the moment of a recording at which a view held most.
#pragma once

#include "recording/conversions.h"
#include "recording/reader.h"
#include "recording/stored_rows.h"

namespace livebytes::recording {

struct FoundPeak {
  Id snapshot = 0;
  std::optional<View> view;          // unset if the recording has none
  std::optional<ProcessId> process;  // set if that snapshot tells of its true peak
};

// A process's own peak is taken unless some snapshot has more in all. `last` is the last snapshot that can be read.
FoundPeak find_peak(StoredRows& rows, const ViewCatalogue& views, Id last, const Focus& focus);

// Puts a process's table back to its peak, where there is one, and says what the snapshot then shows.
void show_peak(const FoundPeak& found, Snapshot& snapshot);

}  // namespace livebytes::recording
