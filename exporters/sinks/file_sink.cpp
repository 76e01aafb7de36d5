#include "exporters/sinks/file_sink.h"

#include "base/log.h"
#include "exporters/files/formats.h"

namespace livebytes {

bool write_files(const std::vector<std::string>& paths, const Snapshot& snapshot, const ExportOptions& options) {
  bool all_written = true;
  for (const std::string& path : paths) {
    const Status written = write_output(path, snapshot, options);
    log_line(written ? "wrote " + path : written.error().text());
    all_written &= static_cast<bool>(written);
  }
  return all_written;
}

}  // namespace livebytes
