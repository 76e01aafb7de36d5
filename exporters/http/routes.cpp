#include "exporters/http/routes.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"
#include "exporters/formats.h"
#include "exporters/prometheus/metrics.h"

namespace livebytes {
namespace {

std::string render_metrics(const Snapshot& snapshot, View /*view*/) { return to_prometheus(snapshot); }
std::string render_json(const Snapshot& snapshot, View /*view*/) { return to_json(snapshot); }

std::string render_page(const Snapshot& snapshot, View view) { return to_html(snapshot, {.view = view, .live = true}); }

struct Route {
  std::string_view path;
  Publication::Renderer render = nullptr;  // null for a health route, which tells nothing and needs no token
  const char* content_type = nullptr;
  bool needs_snapshot = true;
};

constexpr std::array kRoutes{
    Route{"/", render_page, "text/html; charset=utf-8"},
    Route{"/metrics", render_metrics, "text/plain; version=0.0.4; charset=utf-8"},
    Route{"/snapshot.json", render_json, "application/json"},
    // As in Go, both hold live and total figures. Parca and Alloy ask for the second.
    Route{"/debug/pprof/heap", to_pprof, "application/octet-stream"},
    Route{"/debug/pprof/allocs", to_pprof, "application/octet-stream"},
    Route{.path = "/healthz", .needs_snapshot = false},
    Route{.path = "/readyz"},
};

Response say(unsigned status, const std::string& line, std::pair<const char*, const char*> header = {}) {
  return {.status = status, .body = std::make_shared<std::string>(line + "\n"), .header = header};
}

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

Snapshot only_process(Snapshot snapshot, int pid) {
  const auto is_foreign = [&](const auto& part) { return snapshot.process(part.process).pid != pid; };
  std::erase_if(snapshot.stacks, is_foreign);
  std::erase_if(snapshot.windows, is_foreign);
  std::erase_if(snapshot.findings, is_foreign);
  snapshot.history = nullptr;
  std::erase_if(snapshot.processes, [&](const Process& process) { return process.pid != pid; });
  return snapshot;
}

Response render(const Route& route, const Request& request, View default_view, Publication& publication) {
  const Snapshot& snapshot = publication.snapshot();
  const std::optional<View> view = request.view.empty() ? default_view : view_named(lowercase(request.view));
  if (!request.view.empty() && std::find(snapshot.views.begin(), snapshot.views.end(), view) == snapshot.views.end()) {
    std::string text = "'" + printable(request.view) + "' is not a view that is traced. Those are:";
    for (const View traced : snapshot.views) text.append(" ").append(name_of(traced));
    return say(400, text);
  }
  const std::optional<int> pid = parse_number<int>(request.pid);
  if (!request.pid.empty() && !pid) return say(400, "'" + printable(request.pid) + "' is not a pid.");
  if (pid && std::none_of(snapshot.processes.begin(), snapshot.processes.end(),
                          [&](const Process& process) { return process.pid == *pid; })) {
    return say(404, "Process " + std::to_string(*pid) + " is not traced.");
  }
  return {.content_type = route.content_type,
          .body = publication.render(route.render, view.value_or(default_view), pid)};
}

}  // namespace

std::shared_ptr<const std::string> Publication::render(Renderer renderer, View view, std::optional<int> pid) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const std::string>& body = rendered_[{renderer, view, pid}];
  if (!body) {
    body = std::make_shared<std::string>(pid ? renderer(only_process(*snapshot_, *pid), view)
                                             : renderer(*snapshot_, view));
  }
  return body;
}

Response answer(const Request& request, const RouteOptions& options, Publication* publication) {
  const auto* route =
      std::find_if(kRoutes.begin(), kRoutes.end(), [&](const Route& known) { return known.path == request.path; });
  if (route == kRoutes.end()) return not_found();
  if (request.method != "GET" && request.method != "HEAD") return say(405, "Use GET.", {"Allow", "GET, HEAD"});
  if (route->render && !is_allowed(request.authorization, options.token)) {
    return say(401, "Send the token as 'Authorization: Bearer TOKEN'.", {"WWW-Authenticate", "Bearer"});
  }
  if (!route->needs_snapshot) return say(200, "ok");
  if (!publication) return say(503, "Tracing is still starting.");
  return route->render ? render(*route, request, options.default_view, *publication) : say(200, "ok");
}

}  // namespace livebytes
