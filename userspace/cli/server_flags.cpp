#include "cli/server_flags.h"

namespace livebytes {

FlagGroup server_flags(ServerOptions& options) {
  const std::string usual = options.address.empty() ? "" : " (default " + options.address + ")";
  return {"HTTP",
          {{"--listen", "ADDR:PORT", "Serve metrics, profiles and JSON" + usual,
            [&options](const std::string& address) { return check_listen_address(options.address = address); }},
           {"--tls-cert", "FILE", "Serve HTTPS with this PEM certificate chain", word_into(options.certificate_file)},
           {"--tls-key", "FILE", "The certificate's key", word_into(options.key_file)},
           {"--token-file", "FILE", "Ask clients for the bearer token in this file", word_into(options.token_file)}}};
}

Status check_server(const ServerOptions& options) {
  if (options.certificate_file.empty() != options.key_file.empty())
    return Error("--tls-cert and --tls-key go together");
  if (options.address.empty() && !(options.key_file.empty() && options.token_file.empty())) {
    return Error("--tls-cert and --token-file need --listen");
  }
  if (!options.captures.folder.empty() && options.token_file.empty())
    return Error("--capture-dir needs --token-file")
        .with_hint("a capture slows its target, so not everyone may ask for one");
  return {};
}

}  // namespace livebytes
