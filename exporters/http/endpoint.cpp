#include "exporters/http/endpoint.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {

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

Result<UniqueFd> open_socket(Endpoint& endpoint, int replaced) {
  sockaddr* address = &endpoint.address.any;
  UniqueFd socket(::socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  socklen_t size = sizeof endpoint.address;
  const auto share_port = [&](int is_shared) {
    if (replaced < 0) return;
    for (const int fd : {replaced, socket.get()})
      ::setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &is_shared, sizeof is_shared);
  };
  share_port(1);
  const bool listens = socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                       ::bind(socket.get(), address, size) == 0 && ::listen(socket.get(), SOMAXCONN) == 0 &&
                       ::getsockname(socket.get(), address, &size) == 0;
  const int code = errno;
  share_port(0);
  if (!listens) {
    const char* hint = code == EADDRINUSE ? "choose another port, or port 0 for any free one"
                       : code == EACCES   ? "choose a port from 1024 up"
                                          : "choose an address of this machine";
    return Error::from_errno(code, "listen on " + endpoint.text()).with_hint(hint);
  }
  endpoint.port = ntohs(address->sa_family == AF_INET ? endpoint.address.v4.sin_port : endpoint.address.v6.sin6_port);
  return socket;
}

}  // namespace livebytes
