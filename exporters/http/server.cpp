#include "exporters/http/server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <microhttpd.h>
#include <sys/stat.h>

#include <mutex>

#include "base/files.h"
#include "base/text.h"
#include "exporters/common/credentials.h"
#include "exporters/http/endpoint.h"
#include "exporters/http/routes.h"

namespace livebytes {
namespace {

constexpr int kMaxConnections = 128;
constexpr int kIdleSeconds = 10;
constexpr int kMaxRequestBytes = 32 << 10;

MHD_Response* reply_with_file(const UniqueFd& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return nullptr;
  // The reply closes its copy.
  const int copy = ::fcntl(file.get(), F_DUPFD_CLOEXEC, 0);
  MHD_Response* reply = copy < 0 ? nullptr : MHD_create_response_from_fd64(status.st_size, copy);
  if (!reply && copy >= 0) ::close(copy);
  return reply;
}

MHD_Response* reply_with_text(const std::shared_ptr<const std::string>& text) {
  // The body outlives its snapshot for as long as a slow client reads it.
  using Body = std::shared_ptr<const std::string>;
  auto* body = new Body(text);
  const auto release = [](void* kept) { delete static_cast<Body*>(kept); };
  MHD_Response* reply = MHD_create_response_from_buffer_with_free_callback_cls(
      text->size(), const_cast<char*>(text->data()), release, body);
  if (!reply) release(body);
  return reply;
}

MHD_Result send(MHD_Connection* connection, const Response& response) {
  MHD_Response* reply = response.file ? reply_with_file(response.file) : reply_with_text(response.body);
  if (!reply) return MHD_NO;
  MHD_add_response_header(reply, "Content-Type", response.content_type);
  MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
  if (response.header.first) MHD_add_response_header(reply, response.header.first, response.header.second.c_str());
  const MHD_Result queued = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return queued;
}

Request read_request(MHD_Connection* connection, const char* method, const char* path) {
  const auto header = [&](const char* name) {
    const char* found = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return found ? found : "";
  };
  Request request{.method = method,
                  .path = path,
                  .authorization = header("Authorization"),
                  .accept = header("Accept"),
                  .socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
  const auto add_argument = [](void* to, MHD_ValueKind /*kind*/, const char* name, const char* value) {
    static_cast<Request*>(to)->query.try_emplace(lowercase(name), value ? value : "");
    return MHD_YES;
  };
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &request);
  return request;
}

// Takes connections at one address, under one certificate.
struct Listener {
  std::string address;  // as it was given
  Endpoint endpoint;
  std::string certificate;  // empty without TLS
  std::string key;
  UniqueFd socket;
  std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon{nullptr, MHD_stop_daemon};

  bool start(MHD_AccessHandlerCallback handle, void* state) {
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    // The daemon closes its copy.
    std::vector<MHD_OptionItem> options{{MHD_OPTION_LISTEN_SOCKET, ::fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)},
                                        {MHD_OPTION_CONNECTION_LIMIT, kMaxConnections},
                                        {MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds},
                                        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxRequestBytes}};
    if (options[0].value < 0) return false;
    if (!certificate.empty()) {
      static std::string priorities = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
      flags |= MHD_USE_TLS;
      options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, certificate.data()});
      options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, key.data()});
      options.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, priorities.data()});
    }
    options.push_back({MHD_OPTION_END});
    const SignalsBlocked blocked;
    daemon.reset(
        MHD_start_daemon(flags, 0, nullptr, nullptr, handle, state, MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END));
    return daemon != nullptr;
  }

  // It takes no more connections, and goes on with those that it has.
  void retire() {
    // The daemon gives its copy back, which must stay open until its thread has ended.
    socket = UniqueFd(MHD_quiesce_daemon(daemon.get()));
  }

  [[nodiscard]] bool has_clients() const {
    return MHD_get_daemon_info(daemon.get(), MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections != 0;
  }
};

}  // namespace

struct HttpServer::State {
  Captures captures;
  std::mutex mutex;  // guards the two pointers, and is never held while rendering or sending
  std::shared_ptr<const RouteOptions> routes;
  std::shared_ptr<Publication> latest;
  // Last, so that their threads end first.
  std::unique_ptr<Listener> listener;
  std::vector<std::unique_ptr<Listener>> retired;

  // Answers as soon as the headers are in, so no body is ever read and the connection then closes.
  static MHD_Result handle(void* self, MHD_Connection* connection, const char* path, const char* method,
                           const char* /*version*/, const char* /*body*/, std::size_t* /*size*/, void** /*context*/) {
    State& state = *static_cast<State*>(self);
    std::unique_lock lock(state.mutex);
    const std::shared_ptr<const RouteOptions> routes = state.routes;
    std::shared_ptr<Publication> publication = state.latest;
    lock.unlock();
    return send(connection,
                answer(read_request(connection, method, path), *routes, std::move(publication), state.captures));
  }

  Status listen_anew(const ServerOptions& options) {
    auto next = std::make_unique<Listener>();
    next->address = options.address;
    if (!options.certificate_file.empty()) {
      next->certificate = LB_TRY(read_pem(options.certificate_file));
      next->key = LB_TRY(read_pem(options.key_file));
    }
    if (listener && listener->address == next->address) {
      if (listener->certificate == next->certificate && listener->key == next->key) return {};
      next->endpoint = listener->endpoint;
      next->socket = LB_TRY(duplicate(listener->socket.get()));
    } else {
      next->endpoint = LB_TRY(parse_endpoint(options.address));
      next->socket = LB_TRY(open_socket(next->endpoint, listener ? listener->socket.get() : -1));
    }
    if (!next->start(handle, this)) {
      if (next->certificate.empty()) return Error("cannot start the HTTP server on " + next->endpoint.text());
      return Error(fmt::format("cannot serve TLS with {} and {}", options.certificate_file, options.key_file))
          .with_hint("give a certificate and its own key, without a passphrase");
    }
    if (listener) {
      listener->retire();
      // Frees the old address now, and not only once its last client has left.
      if (listener->address != next->address) ::shutdown(listener->socket.get(), SHUT_RDWR);
      retired.push_back(std::move(listener));
    }
    listener = std::move(next);
    return {};
  }
};

Status check_listen_address(const std::string& address_and_port) {
  LB_TRY(parse_endpoint(address_and_port));
  return {};
}

HttpServer::HttpServer() : state_(std::make_unique<State>()) {}

HttpServer::~HttpServer() { state_->captures.stop(); }

Result<std::unique_ptr<HttpServer>> HttpServer::listen(const ServerOptions& options) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  LB_TRY(server->configure(options));
  return server;
}

Status HttpServer::configure(const ServerOptions& options) {
  auto routes = std::make_shared<RouteOptions>(RouteOptions{.exports = options.exports, .captures = options.captures});
  if (!options.token_file.empty()) routes->token = LB_TRY(read_word_file(options.token_file, "token"));
  // So that no request is answered at the new address under the old token, or under none.
  const std::lock_guard lock(state_->mutex);
  LB_TRY(state_->listen_anew(options));
  state_->routes = std::move(routes);
  return {};
}

void HttpServer::publish(std::shared_ptr<const Snapshot> snapshot) {
  std::erase_if(state_->retired, [](const auto& listener) { return !listener->has_clients(); });
  // The old snapshot is freed after the lock is released.
  auto publication = std::make_shared<Publication>(std::move(snapshot));
  const std::lock_guard lock(state_->mutex);
  state_->latest.swap(publication);
}

int HttpServer::port() const { return state_->listener->endpoint.port; }

std::string HttpServer::url() const {
  const Listener& listener = *state_->listener;
  return fmt::format("{}://{}", listener.certificate.empty() ? "http" : "https", listener.endpoint.text());
}

}  // namespace livebytes
