#include "exporters/prometheus/server.h"

#include <arpa/inet.h>
#include <civetweb.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <mutex>
#include <thread>
#include <tuple>

#include "base/text.h"
#include "base/unique_fd.h"
#include "exporters/prometheus/metrics.h"

namespace livebytes {
namespace {

struct Endpoint {
  std::string host;  // numeric; in brackets if IPv6
  std::uint16_t port = 0;
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6{};
  } address;

  [[nodiscard]] std::string text() const { return fmt::format("{}:{}", host, port); }

  void set_port(std::uint16_t number) {
    port = number;
    (address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port) = htons(number);
  }
};

Result<Endpoint> parse_endpoint(std::string_view given) {
  const auto refuse = [&](std::string_view problem) {
    return Error(fmt::format("cannot listen on '{}': {}", printable(given), problem))
        .with_hint("write an address like 127.0.0.1:9851 or :9851");
  };
  const std::string_view text = trim(given);
  const std::size_t colon = text.rfind(':');
  const std::string_view port = colon == std::string_view::npos ? text : text.substr(colon + 1);
  Endpoint endpoint{.host = lowercase(colon == std::string_view::npos ? "" : text.substr(0, colon))};
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), endpoint.port);
  if (error != std::errc() || end != port.data() + port.size()) return refuse("it must end in a port from 0 to 65535");

  std::string& host = endpoint.host;
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  int parsed = 0;
  if (host.starts_with('[') && host.ends_with(']')) {
    endpoint.address.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    parsed = ::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &endpoint.address.v6.sin6_addr);
  } else {
    endpoint.address.v4 = {.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    parsed = ::inet_pton(AF_INET, host.c_str(), &endpoint.address.v4.sin_addr);
  }
  if (parsed != 1) return refuse("the host must be an IP address or localhost");
  return endpoint;
}

// civetweb gives its reason only as log text, so this repeats its bind to learn the errno.
Error explain_failure(const Endpoint& endpoint) {
  const std::string action = "listen on " + endpoint.text();
  if (endpoint.address.any.sa_family == AF_INET6 && mg_check_feature(MG_FEATURES_IPV6) == 0) {
    return Error("cannot " + action + ": this system's civetweb library was built without IPv6")
        .with_hint("use an IPv4 address, such as 127.0.0.1 or 0.0.0.0");
  }
  const UniqueFd socket(::socket(endpoint.address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      ::bind(socket.get(), &endpoint.address.any, sizeof endpoint.address) == 0) {
    return Error("cannot " + action + ": the HTTP server did not start");
  }
  const int code = errno;
  const char* hint = code == EADDRINUSE ? "choose another port, or port 0 for any free one"
                     : code == EACCES   ? "choose a port from 1024 up"
                                        : "choose an address of this machine";
  return Error::from_errno(code, action).with_hint(hint);
}

// Threads inherit the mask, so those started under this never take a signal that the tracer waits for.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// A snapshot, rendered once however many clients ask.
class Publication {
 public:
  explicit Publication(std::shared_ptr<const Snapshot> snapshot) : snapshot_(std::move(snapshot)) {}

  const std::string& metrics() {
    std::call_once(rendered_, [&] { metrics_ = to_prometheus(snapshot_ ? *snapshot_ : kNothing); });
    return metrics_;
  }

 private:
  static inline const Snapshot kNothing;

  std::shared_ptr<const Snapshot> snapshot_;
  std::once_flag rendered_;
  std::string metrics_;
};

int respond(mg_connection* connection, int status, std::string_view body, std::string_view headers) {
  const std::string head = fmt::format("HTTP/1.1 {} {}\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n", status,
                                       mg_get_response_code_text(connection, status), headers, body.size());
  mg_write(connection, head.data(), head.size());
  if (std::string_view(mg_get_request_info(connection)->request_method) != "HEAD") {
    mg_write(connection, body.data(), body.size());
  }
  return status;
}

// civetweb looks at its stop flag only every two seconds, or when a client connects. So one does, until it has stopped.
void stop_promptly(mg_context* context, const Endpoint& endpoint) {
  const SignalsBlocked blocked;
  const std::jthread waker([&](const std::stop_token& stopped) {
    while (!stopped.stop_requested()) {
      const UniqueFd client(::socket(endpoint.address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
      std::ignore = ::connect(client.get(), &endpoint.address.any, sizeof endpoint.address);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
  mg_stop(context);
}

}  // namespace

struct HttpServer::State {
  Endpoint endpoint;
  std::mutex mutex;  // guards the pointer alone, and is never held while rendering or sending
  std::shared_ptr<Publication> latest = std::make_shared<Publication>(nullptr);
  mg_context* context = nullptr;

  std::shared_ptr<Publication> publication() {
    const std::lock_guard lock(mutex);
    return latest;
  }

  // Answers every request, so that civetweb's own file and script handlers are never reached.
  static int handle(mg_connection* connection) {
    const mg_request_info& request = *mg_get_request_info(connection);
    const std::string_view method = request.request_method;
    if (request.local_uri == nullptr || std::string_view(request.local_uri) != "/metrics") {
      return respond(connection, 404, "Not found. The metrics are at /metrics.\n", "Content-Type: text/plain\r\n");
    }
    if (method != "GET" && method != "HEAD") return respond(connection, 405, "", "Allow: GET, HEAD\r\n");
    const std::shared_ptr<Publication> current = static_cast<State*>(request.user_data)->publication();
    return respond(connection, 200, current->metrics(), "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n");
  }
};

Status check_listen_address(const std::string& address_and_port) {
  LB_TRY(parse_endpoint(address_and_port));
  return {};
}

HttpServer::HttpServer() : state_(std::make_unique<State>()) {}

HttpServer::~HttpServer() {
  if (state_->context != nullptr) stop_promptly(state_->context, state_->endpoint);
}

Result<std::unique_ptr<HttpServer>> HttpServer::listen(const std::string& address_and_port) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  State& state = *server->state_;
  state.endpoint = LB_TRY(parse_endpoint(address_and_port));

  const std::string ports = state.endpoint.text();
  std::array<const char*, 7> options{"listening_ports",    ports.c_str(), "num_threads", "8",
                                     "request_timeout_ms", "5000",        nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = State::handle;
  callbacks.log_message = [](const mg_connection*, const char*) { return 1; };
  {
    const SignalsBlocked blocked;
    state.context = mg_start(&callbacks, &state, options.data());
  }
  mg_server_port bound{};
  if (state.context == nullptr || mg_get_server_ports(state.context, 1, &bound) != 1) {
    return explain_failure(state.endpoint);
  }
  state.endpoint.set_port(static_cast<std::uint16_t>(bound.port));
  return server;
}

void HttpServer::publish(std::shared_ptr<const Snapshot> snapshot) {
  // The old snapshot is freed after the lock is released.
  auto publication = std::make_shared<Publication>(std::move(snapshot));
  const std::lock_guard lock(state_->mutex);
  state_->latest.swap(publication);
}

int HttpServer::port() const { return state_->endpoint.port; }

std::string HttpServer::metrics_url() const { return "http://" + state_->endpoint.text() + "/metrics"; }

}  // namespace livebytes
