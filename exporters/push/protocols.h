// How each store is spoken to: Pyroscope by Connect, and Parca by gRPC-Web. Both are protobuf in a plain POST.
#pragma once

#include <optional>
#include <span>

#include "exporters/push/http_client.h"

namespace livebytes {

struct LabelledProfile {
  Labels labels;
  std::string gzipped;
};

struct Refusal {
  std::string kind;    // the same for refusals with the same cause: "HTTP 429"
  std::string detail;  // the store's own words, or libcurl's; any bytes
  std::string hint;
  bool may_pass = false;        // the store has surely not taken the request, and may if it is sent again
  bool is_of_contents = false;  // so a request with other profiles may yet be taken
};

struct Protocol {
  std::string_view name;
  bool wants_changes;  // of the alloc_ figures, in place of totals
  HttpRequest (&request)(const std::string& url, std::span<const LabelledProfile> profiles);
  std::optional<Refusal> (&refusal_in)(const HttpAnswer& answer);
};

const Protocol& protocol_of(Store store);

}  // namespace livebytes
