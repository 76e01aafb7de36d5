#include "exporters/http/server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <microhttpd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/unique_fd.h"
#include "base/wakeup.h"
#include "exporters/http/routes.h"

namespace livebytes {
namespace {

constexpr int kMaxConnections = 128;
constexpr int kIdleSeconds = 10;
constexpr int kMaxRequestBytes = 32 << 10;
constexpr std::size_t kMaxTokenBytes = 4096;

struct Endpoint {
  std::string host;  // numeric; in brackets if IPv6
  std::uint16_t port = 0;
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6{};
  } address;

  [[nodiscard]] std::string text() const { return fmt::format("{}:{}", host, port); }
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
  const auto number = parse_number<std::uint16_t>(port);
  if (!number) return refuse("it must end in a port from 0 to 65535");
  endpoint.port = *number;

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

// Sets the endpoint's port to the one that was taken.
Result<UniqueFd> open_socket(Endpoint& endpoint) {
  sockaddr* address = &endpoint.address.any;
  UniqueFd socket(::socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  socklen_t size = sizeof endpoint.address;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), address, size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), address, &size) != 0) {
    const int code = errno;
    const char* hint = code == EADDRINUSE ? "choose another port, or port 0 for any free one"
                       : code == EACCES   ? "choose a port from 1024 up"
                                          : "choose an address of this machine";
    return Error::from_errno(code, "listen on " + endpoint.text()).with_hint(hint);
  }
  endpoint.port = ntohs(address->sa_family == AF_INET ? endpoint.address.v4.sin_port : endpoint.address.v6.sin6_port);
  return socket;
}

Result<std::vector<TypedLine>> read_lines(const std::string& path) {
  auto lines = typed_lines(LB_TRY(read_file(path, kMaxTypedFileBytes)));
  return lines ? lines : lines.error().with_context(path);
}

Result<std::string> read_token(const std::string& path) {
  const std::vector<TypedLine> lines = LB_TRY(read_lines(path));
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (lines.size() != 1 || lines[0].text.size() > kMaxTokenBytes ||
      !std::all_of(lines[0].text.begin(), lines[0].text.end(), is_visible)) {
    return Error(path + " does not hold one token")
        .with_hint("write one line of ASCII without spaces, as 'openssl rand -hex 32' does");
  }
  return lines[0].text;
}

Result<std::string> read_pem(const std::string& path) {
  std::string text;
  for (const TypedLine& line : LB_TRY(read_lines(path))) text += line.text + "\n";
  if (text.find("-----BEGIN ") == std::string::npos) return Error(path + " is not a PEM file");
  return text;
}

MHD_Result send(MHD_Connection* connection, const Response& response) {
  // The body outlives its snapshot for as long as a slow client reads it.
  using Body = std::shared_ptr<const std::string>;
  auto* body = new Body(response.body);
  const auto release = [](void* kept) { delete static_cast<Body*>(kept); };
  MHD_Response* reply = MHD_create_response_from_buffer_with_free_callback_cls(
      response.body->size(), const_cast<char*>(response.body->data()), release, body);
  if (!reply) {
    release(body);
    return MHD_NO;
  }
  MHD_add_response_header(reply, "Content-Type", response.content_type);
  MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
  if (response.header.first) MHD_add_response_header(reply, response.header.first, response.header.second);
  const MHD_Result queued = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return queued;
}

}  // namespace

struct HttpServer::State {
  Endpoint endpoint;
  RouteOptions routes;
  std::string certificate;  // empty without TLS
  std::string key;
  std::mutex mutex;  // guards the pointer alone, and is never held while rendering or sending
  std::shared_ptr<Publication> latest;
  MHD_Daemon* daemon = nullptr;

  std::shared_ptr<Publication> publication() {
    const std::lock_guard lock(mutex);
    return latest;
  }

  // Answers as soon as the headers are in, so no body is ever read and the connection then closes.
  static MHD_Result handle(void* self, MHD_Connection* connection, const char* path, const char* method,
                           const char* /*version*/, const char* /*body*/, std::size_t* /*size*/, void** /*context*/) {
    const auto value = [&](MHD_ValueKind kind, const char* name) {
      const char* found = MHD_lookup_connection_value(connection, kind, name);
      return found ? found : "";
    };
    const Request request{.method = method,
                          .path = path,
                          .authorization = value(MHD_HEADER_KIND, "Authorization"),
                          .accept = value(MHD_HEADER_KIND, "Accept"),
                          .view = value(MHD_GET_ARGUMENT_KIND, "view"),
                          .pid = value(MHD_GET_ARGUMENT_KIND, "pid")};
    State& state = *static_cast<State*>(self);
    return send(connection, answer(request, state.routes, state.publication().get()));
  }

  void start(const UniqueFd& socket) {
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    // The daemon closes its copy.
    std::vector<MHD_OptionItem> options{{MHD_OPTION_LISTEN_SOCKET, ::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)},
                                        {MHD_OPTION_CONNECTION_LIMIT, kMaxConnections},
                                        {MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds},
                                        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxRequestBytes}};
    if (options[0].value < 0) return;
    if (!certificate.empty()) {
      static std::string priorities = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
      flags |= MHD_USE_TLS;
      options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, certificate.data()});
      options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, key.data()});
      options.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, priorities.data()});
    }
    options.push_back({MHD_OPTION_END});
    const SignalsBlocked blocked;
    daemon =
        MHD_start_daemon(flags, 0, nullptr, nullptr, handle, this, MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
  }
};

Status check_listen_address(const std::string& address_and_port) {
  LB_TRY(parse_endpoint(address_and_port));
  return {};
}

HttpServer::HttpServer() : state_(std::make_unique<State>()) {}

HttpServer::~HttpServer() {
  if (state_->daemon) MHD_stop_daemon(state_->daemon);
}

Result<std::unique_ptr<HttpServer>> HttpServer::listen(const ServerOptions& options) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  State& state = *server->state_;
  state.endpoint = LB_TRY(parse_endpoint(options.address));
  state.routes.exports = options.exports;
  if (!options.token_file.empty()) state.routes.token = LB_TRY(read_token(options.token_file));
  if (!options.certificate_file.empty()) {
    state.certificate = LB_TRY(read_pem(options.certificate_file));
    state.key = LB_TRY(read_pem(options.key_file));
  }
  state.start(LB_TRY(open_socket(state.endpoint)));
  if (state.daemon) return server;
  if (state.certificate.empty()) return Error("cannot start the HTTP server on " + state.endpoint.text());
  return Error(fmt::format("cannot serve TLS with {} and {}", options.certificate_file, options.key_file))
      .with_hint("give a certificate and its own key, without a passphrase");
}

void HttpServer::publish(std::shared_ptr<const Snapshot> snapshot) {
  // The old snapshot is freed after the lock is released.
  auto publication = std::make_shared<Publication>(std::move(snapshot));
  const std::lock_guard lock(state_->mutex);
  state_->latest.swap(publication);
}

int HttpServer::port() const { return state_->endpoint.port; }

std::string HttpServer::url() const {
  return fmt::format("{}://{}", state_->certificate.empty() ? "http" : "https", state_->endpoint.text());
}

}  // namespace livebytes
