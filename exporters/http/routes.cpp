#include "exporters/http/routes.h"

#include <algorithm>
#include <array>

#include "analysis/filter.h"
#include "base/numbers.h"
#include "base/text.h"
#include "exporters/html/html.h"
#include "exporters/json/json.h"
#include "exporters/pprof/pprof.h"
#include "exporters/prometheus/metrics.h"

namespace livebytes {
namespace {

struct Route {
  std::string_view path;
  Writer write = nullptr;
  const char* content_type = nullptr;
  bool needs_snapshot = true;
  std::optional<View> view;  // in place of the default
  std::optional<CaptureKind> capture;

  // It tells nothing, and needs no token.
  [[nodiscard]] bool is_for_health() const { return write == nullptr && !capture; }
};

constexpr std::array kRoutes{
    Route{"/", write_html, "text/html; charset=utf-8"},
    Route{"/metrics", write_metrics, "text/plain; version=0.0.4; charset=utf-8"},
    Route{"/snapshot.json", write_json, "application/json"},
    // As in Go, both hold live and total figures. Parca and Alloy ask for the second.
    Route{"/debug/pprof/heap", write_pprof, "application/octet-stream"},
    Route{"/debug/pprof/allocs", write_pprof, "application/octet-stream"},
    // Scrapers take a path from a pod's annotations, but no query.
    Route{"/debug/pprof/inferred", write_pprof, "application/octet-stream", true, View::kInferred},
    Route{.path = "/capture/trace", .capture = CaptureKind::kTrace},
    Route{.path = "/capture/inspect", .capture = CaptureKind::kInspect},
    Route{.path = "/healthz", .needs_snapshot = false},
    Route{.path = "/readyz"},
};

Response not_found() {
  std::string text = "Not found. There are:";
  for (const Route& route : kRoutes) text.append("\n").append(route.path);
  return say(404, text);
}

// The time taken depends on the length of `given` alone.
bool is_token(std::string_view given, std::string_view token) {
  volatile std::size_t difference = given.size() ^ token.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    difference = difference | static_cast<unsigned char>(given[index] ^ token[index % token.size()]);
  }
  return difference == 0;
}

bool is_allowed(std::string_view authorization, std::string_view token) {
  return token.empty() ||
         (lowercase(take_field(authorization, ' ')) == "bearer" && is_token(trim(authorization), token));
}

// A browser cannot be told to send the header, so it gets a page that has no data and asks for the token.
Response ask_for_token(const Route& route, const Request& request) {
  Response response = say(401, "Send the token as 'Authorization: Bearer TOKEN'.", {"WWW-Authenticate", "Bearer"});
  if (route.write == write_html && request.accept.find("text/html") != std::string_view::npos) {
    response.content_type = route.content_type;
    response.body = std::make_shared<std::string>(locked_html());
  }
  return response;
}

// The newest that has the pid, or else the refusal.
std::variant<const Process*, Response> process_asked(const Request& request, const Snapshot& snapshot) {
  const std::optional<int> pid = parse_number<int>(request.argument("pid"));
  if (!pid) return say(400, "'" + printable(request.argument("pid")) + "' is not a pid.");
  const auto found = std::find_if(snapshot.processes.rbegin(), snapshot.processes.rend(),
                                  [&](const Process& process) { return process.pid == *pid; });
  if (found == snapshot.processes.rend()) return say(404, "Process " + std::to_string(*pid) + " is not traced.");
  return &*found;
}

Response capture(CaptureKind kind, const Request& request, const CaptureOptions& options,
                 std::shared_ptr<Publication> publication, Captures& captures) {
  if (options.folder.empty()) return say(403, "Captures are off. serve's --capture-dir turns them on.");
  if (request.argument("pid").empty()) return say(400, "Name one of the traced processes with ?pid=PID.");
  auto asked = process_asked(request, publication->snapshot());
  if (auto* refusal = std::get_if<Response>(&asked)) return std::move(*refusal);
  const Process target = *std::get<const Process*>(asked);
  // A capture is long, and a snapshot large.
  publication.reset();
  return captures.answer(request, kind, target, options);
}

Response render(const Route& route, const Request& request, const RouteOptions& options, Publication& publication) {
  const Snapshot& snapshot = publication.snapshot();
  std::string_view name = request.argument("view");
  if (name.empty() && route.view) name = name_of(*route.view);
  const auto asked = std::ranges::find(snapshot.views, lowercase(name), [](View view) { return view->name; });
  if (!name.empty() && asked == snapshot.views.end()) {
    std::string text = "'" + printable(name) + "' is not a view that is traced. Those are:";
    for (const View traced : snapshot.views) text.append(" ").append(name_of(traced));
    return say(400, text);
  }
  std::optional<int> pid;
  if (!request.argument("pid").empty()) {
    auto process = process_asked(request, snapshot);
    if (auto* refusal = std::get_if<Response>(&process)) return std::move(*refusal);
    pid = std::get<const Process*>(process)->pid;
  }
  ExportOptions exports = options.exports;
  if (!name.empty()) exports.view = *asked;
  // Only the page minds that, and other forms would be rendered twice for it.
  if (!name.empty() && route.write == write_html) exports.view_was_chosen = true;
  return {.content_type = route.content_type, .body = publication.render(route.write, exports, pid)};
}

}  // namespace

std::shared_ptr<const std::string> Publication::render(Writer write, const ExportOptions& options,
                                                       std::optional<int> pid) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const std::string>& body = rendered_[{write, options, pid}];
  if (body) return body;
  std::optional<Snapshot> narrowed;
  if (pid) keep_pids({*pid}, narrowed.emplace(*snapshot_));
  return body = std::make_shared<std::string>(write_to_string(write, narrowed ? *narrowed : *snapshot_, options));
}

Response answer(const Request& request, const RouteOptions& options, std::shared_ptr<Publication> publication,
                Captures& captures) {
  const auto* route =
      std::find_if(kRoutes.begin(), kRoutes.end(), [&](const Route& known) { return known.path == request.path; });
  if (route == kRoutes.end()) return not_found();
  if (route->capture && request.method != "POST") return say(405, "Use POST.", {"Allow", "POST"});
  if (!route->capture && request.method != "GET" && request.method != "HEAD")
    return say(405, "Use GET.", {"Allow", "GET, HEAD"});
  if (!route->is_for_health() && !is_allowed(request.authorization, options.token))
    return ask_for_token(*route, request);
  if (!route->needs_snapshot) return say(200, "ok");
  if (!publication) return say(503, "Tracing is still starting.");
  if (route->capture) return capture(*route->capture, request, options.captures, std::move(publication), captures);
  return route->write ? render(*route, request, options, *publication) : say(200, "ok");
}

}  // namespace livebytes
