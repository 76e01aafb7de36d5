// A request and its response, apart from how they travel.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/unique_fd.h"

namespace livebytes {

// The views are valid while the request is answered. Whatever was not sent is empty.
struct Request {
  std::string_view method;
  std::string_view path;
  std::string_view authorization;
  std::string_view accept;
  std::map<std::string, std::string_view> query;  // by names in lower case
  int socket = -1;

  [[nodiscard]] std::string_view argument(const std::string& name) const {
    const auto found = query.find(name);
    return found == query.end() ? std::string_view() : found->second;
  }
};

struct Response {
  unsigned status = 200;
  const char* content_type = "text/plain; charset=utf-8";
  std::shared_ptr<const std::string> body;
  UniqueFd file;                                 // in place of the body
  std::pair<const char*, std::string> header{};  // one more, unless null
};

inline Response say(unsigned status, const std::string& line, std::pair<const char*, std::string> header = {}) {
  return {.status = status, .body = std::make_shared<std::string>(line + "\n"), .header = std::move(header)};
}

}  // namespace livebytes
