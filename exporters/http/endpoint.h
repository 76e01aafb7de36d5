// The address that the server listens on.
#pragma once

#include <netinet/in.h>

#include <string>

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

struct Endpoint {
  std::string host;  // numeric; in brackets if IPv6
  std::uint16_t port = 0;
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6{};
  } address;

  [[nodiscard]] std::string text() const { return host + ":" + std::to_string(port); }
};

// ADDR:PORT, [IPV6]:PORT, localhost:PORT, or :PORT or PORT for loopback.
Result<Endpoint> parse_endpoint(std::string_view given);

// Sets the endpoint's port to the one that was taken. It may overlap the address of the socket that it replaces.
Result<UniqueFd> open_socket(Endpoint& endpoint, int replaced = -1);

}  // namespace livebytes
