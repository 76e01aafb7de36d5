// What the commands that read recordings share: their filters, and how they print.
#pragma once

#include "analysis/filter.h"
#include "binaries/recorded_names.h"
#include "cli/flags.h"
#include "exporters/files/formats.h"
#include "exporters/terminal/options.h"
#include "recording/reader.h"

namespace livebytes {

class RecordingLoader {
 public:
  RecordingLoader();

  FlagGroup flags();
  FlagGroup name_flags();

  // Named and filtered, with its verdicts.
  [[nodiscard]] Result<Snapshot> read(const std::string& path, const Moment& moment) const;
  // Fails where --pid or --view names what is not there, which would otherwise look like a clean result.
  [[nodiscard]] Status check_found(const Snapshot& snapshot) const;

  [[nodiscard]] TerminalOptions terminal() const;
  [[nodiscard]] ExportOptions exports(const Snapshot& snapshot) const;

 private:
  Filter filter_;
  DebugPlaces debug_places_;
  TerminalOptions terminal_;
};

// A reader that has left, as after `| head`, is no failure.
Status print_report(const std::string& text);

}  // namespace livebytes
