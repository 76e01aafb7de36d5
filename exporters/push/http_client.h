// Posts over HTTP or HTTPS with libcurl, which is loaded only now, as its libraries take megabytes of memory.
#pragma once

#include <memory>

#include "exporters/push/access.h"

namespace livebytes {

struct HttpRequest {
  std::string url, content_type, body;
};

struct HttpAnswer {
  long status = 0;            // 0 if no whole answer came
  std::string headers, body;  // their first few kilobytes
  // Where there is no status:
  int failure = 0;  // libcurl's code
  std::string why;
  bool never_connected = false;
};

// No other thread may be using libcurl during its first call.
Status load_http_client();

// Loads libcurl, and asks it whether the URL is well formed.
Status check_url(const std::string& url);

// Keeps its connection between requests, and follows no redirect.
class HttpClient {
 public:
  HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Gives up after `longest`, or as soon as `cancel_fd` is readable.
  HttpAnswer post(const HttpRequest& request, const StoreAccess& access, Duration longest, int cancel_fd);

 private:
  struct Connections;
  std::unique_ptr<Connections> connections_;
};

}  // namespace livebytes
