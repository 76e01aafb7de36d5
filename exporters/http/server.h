// Serves the latest snapshot over HTTP, on threads of its own, so that no client can stall tracing.
#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "exporters/common/writer.h"
#include "exporters/http/capture.h"

namespace livebytes {

// Checks the syntax alone: ADDR:PORT, [IPV6]:PORT, localhost:PORT, or :PORT or PORT for loopback.
Status check_listen_address(const std::string& address_and_port);

struct ServerOptions {
  std::string address;
  std::string certificate_file;  // empty for plain HTTP
  std::string key_file;
  std::string token_file;
  ExportOptions exports;  // for a request that names no view
  CaptureOptions captures;
};

class HttpServer {
 public:
  // Port 0 takes any free port.
  static Result<std::unique_ptr<HttpServer>> listen(const ServerOptions& options);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Reads the token and the certificate again. No client is cut off, and after an error all is as it was.
  Status configure(const ServerOptions& options);

  // Only swaps a pointer: the first scrape of a snapshot renders it.
  void publish(std::shared_ptr<const Snapshot> snapshot);

  [[nodiscard]] int port() const;
  // "http://127.0.0.1:9851"
  [[nodiscard]] std::string url() const;

 private:
  struct State;
  HttpServer();

  std::unique_ptr<State> state_;
};

}  // namespace livebytes
