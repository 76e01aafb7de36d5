// What is known of each file that targets run, worked out once and shared among them.
#pragma once

#include <map>
#include <tuple>

#include "process/process_image.h"
#include "python/interpreter.h"
#include "symbols/symbolizer.h"

namespace livebytes {

struct LoadedBinary {
  std::shared_ptr<const Binary> binary;
  std::shared_ptr<Symbolizer> symbolizer;
  std::shared_ptr<const Interpreter> interpreter;  // null unless it holds a CPython that can be read
  std::vector<Warning> warnings;
};

// A file stays loaded for as long as something else points to it.
class BinaryCache {
 public:
  // The servers are asked for the debug file of each binary that has none.
  explicit BinaryCache(const std::vector<std::string>& debuginfod_urls);

  Result<std::shared_ptr<const LoadedBinary>> load(const ProcessImage& process, const Mapping& mapping);

 private:
  // Device, inode, size and time of change.
  using FileKey = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

  std::optional<Debuginfod> servers_;
  std::map<FileKey, std::weak_ptr<const LoadedBinary>> files_;
};

}  // namespace livebytes
