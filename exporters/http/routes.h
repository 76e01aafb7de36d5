// What the HTTP server answers, apart from how it talks.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "exporters/common/writer.h"
#include "exporters/http/capture.h"

namespace livebytes {

// A snapshot, rendered once in each form however many clients ask.
class Publication {
 public:
  explicit Publication(std::shared_ptr<const Snapshot> snapshot) : snapshot_(std::move(snapshot)) {}

  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  std::shared_ptr<const std::string> render(Writer write, const ExportOptions& options, std::optional<int> pid);

 private:
  std::shared_ptr<const Snapshot> snapshot_;
  std::mutex mutex_;  // held while rendering, so that many clients do not take many cores
  std::map<std::tuple<Writer, ExportOptions, std::optional<int>>, std::shared_ptr<const std::string>> rendered_;
};

struct RouteOptions {
  ExportOptions exports;  // for a request that names no view
  std::string token;      // empty if none is asked for
  CaptureOptions captures;
};

// `publication` is null until the first snapshot.
Response answer(const Request& request, const RouteOptions& options, std::shared_ptr<Publication> publication,
                Captures& captures);

}  // namespace livebytes
