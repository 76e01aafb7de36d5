#include "cli/server_flags.h"

namespace livebytes {
namespace {

// An unset shell variable must not quietly turn TLS or the token off.
FlagReader path_into(std::string& path) {
  return [&path](const std::string& text) -> Status {
    if (text.empty()) return Error("it is empty");
    path = text;
    return {};
  };
}

}  // namespace

FlagGroup server_flags(ServerOptions& options) {
  const std::string usual = options.address.empty() ? "" : " (default " + options.address + ")";
  return {"HTTP",
          {{"--listen", "ADDR:PORT", "Serve metrics, profiles and JSON" + usual,
            [&options](const std::string& address) { return check_listen_address(options.address = address); }},
           {"--tls-cert", "FILE", "Serve HTTPS with this PEM certificate chain", path_into(options.certificate_file)},
           {"--tls-key", "FILE", "The certificate's key", path_into(options.key_file)},
           {"--token-file", "FILE", "Ask clients for the bearer token in this file", path_into(options.token_file)}}};
}

Status check_server(const ServerOptions& options) {
  if (options.certificate_file.empty() != options.key_file.empty())
    return Error("--tls-cert and --tls-key go together");
  if (options.address.empty() && !(options.key_file.empty() && options.token_file.empty())) {
    return Error("--tls-cert and --token-file need --listen");
  }
  return {};
}

}  // namespace livebytes
