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

namespace livebytes {

// The views are valid while the request is answered. Whatever was not sent is empty.
struct Request {
  std::string_view method;
  std::string_view path;
  std::string_view authorization;
  std::string_view accept;
  std::string_view view;
  std::string_view pid;
};

struct Response {
  unsigned status = 200;
  const char* content_type = "text/plain; charset=utf-8";
  std::shared_ptr<const std::string> body;
  std::pair<const char*, const char*> header{};  // one more, unless null
};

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
};

// `publication` is null until the first snapshot.
Response answer(const Request& request, const RouteOptions& options, Publication* publication);

}  // namespace livebytes
