#include "exporters/push/protocols.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/numbers.h"
#include "base/text.h"

namespace livebytes {
namespace {

// Both stores know Go's heap profiles by this name, and so offer the same choices for ours.
constexpr const char* kProfileName = "memory";
constexpr const char* kNotTheStore = "check that the URL is the store's own, with no path but a prefix";

// The two stores number these fields alike.
constexpr protozero::pbf_tag_type kLabelsField = 1;
constexpr protozero::pbf_tag_type kSamplesField = 2;

void add_labels(protozero::pbf_writer& parent, Labels labels) {
  labels["__name__"] = kProfileName;
  for (const auto& [name, value] : labels) {
    protozero::pbf_writer label(parent, kLabelsField);
    label.add_string(1, name);
    label.add_string(2, value);
  }
}

void add_profile(protozero::pbf_writer& series, const std::string& gzipped) {
  protozero::pbf_writer(series, kSamplesField).add_bytes(1, gzipped);
}

// In lines of HTTP headers. `name` is in lower case.
std::optional<std::string_view> header_value(std::string_view lines, std::string_view name) {
  std::optional<std::string_view> last;
  while (!lines.empty()) {
    std::string_view line = take_field(lines, '\n');
    if (lowercase(take_field(line, ':')) == name) last = trim(line);
  }
  return last;
}

bool has_type(const HttpAnswer& answer, std::string_view type) {
  return lowercase(header_value(answer.headers, "content-type").value_or("")).starts_with(type);
}

std::string words_of(const HttpAnswer& answer) {
  if (has_type(answer, "text/plain")) return std::string(trim(answer.body));
  const auto error = nlohmann::json::parse(answer.body, nullptr, /*allow_exceptions=*/false);
  return error.is_object() && error.contains("message") && error["message"].is_string()
             ? error["message"].get<std::string>()
             : "";
}

std::optional<Refusal> http_refusal_in(const HttpAnswer& answer) {
  const long status = answer.status;
  if (status == 0) {
    return Refusal{.kind = fmt::format("libcurl error {}", answer.failure),
                   .detail = answer.why,
                   .hint = contains(answer.why, "certificate problem") ? "give its authority with --push-ca-file" : "",
                   .may_pass = answer.never_connected};
  }
  if (status == 200) return std::nullopt;
  Refusal refusal{.kind = fmt::format("HTTP {}", status),
                  .detail = words_of(answer),
                  .may_pass = status == 429 || status == 502 || status == 503,
                  .is_of_contents = status == 400 || status == 413};
  if (status == 401 || status == 403) refusal.hint = "check --push-token-file, --push-user and --push-tenant-file";
  if (status == 404 || status == 405 || status / 100 == 3) refusal.hint = kNotTheStore;
  return refusal;
}

// push.v1.PushRequest.
HttpRequest pyroscope_request(const std::string& url, std::span<const LabelledProfile> profiles) {
  HttpRequest request{url + "/push.v1.PusherService/Push", "application/proto"};
  protozero::pbf_writer message(request.body);
  for (const LabelledProfile& profile : profiles) {
    protozero::pbf_writer series(message, 1);
    Labels labels = profile.labels;
    // Otherwise it would take the change of the changes.
    labels["__delta__"] = "false";
    add_labels(series, std::move(labels));
    add_profile(series, profile.gzipped);
  }
  return request;
}

std::optional<Refusal> pyroscope_refusal_in(const HttpAnswer& answer) {
  if (auto refusal = http_refusal_in(answer)) return refusal;
  if (has_type(answer, "application/proto")) return std::nullopt;
  return Refusal{.kind = "the answer is not Pyroscope's", .hint = kNotTheStore};
}

// A frame of gRPC has a byte of flags, and its length in four, highest first.
constexpr std::size_t kFrameHeadBytes = 5;
constexpr unsigned char kTrailerFlag = 0x80;

// parca.profilestore.v1alpha1.WriteRawRequest.
HttpRequest parca_request(const std::string& url, std::span<const LabelledProfile> profiles) {
  HttpRequest request{url + "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw", "application/grpc-web+proto",
                      std::string(kFrameHeadBytes, '\0')};
  protozero::pbf_writer message(request.body);
  for (const LabelledProfile& profile : profiles) {
    protozero::pbf_writer series(message, 2);
    {
      protozero::pbf_writer label_set(series, kLabelsField);
      add_labels(label_set, profile.labels);
    }
    add_profile(series, profile.gzipped);
  }
  std::size_t length = request.body.size() - kFrameHeadBytes;
  for (std::size_t at = kFrameHeadBytes - 1; at > 0; --at, length >>= 8) request.body[at] = static_cast<char>(length);
  return request;
}

std::string_view trailers_in(std::string_view frames) {
  while (frames.size() >= kFrameHeadBytes) {
    std::size_t length = 0;
    for (const char byte : frames.substr(1, kFrameHeadBytes - 1))
      length = length << 8 | static_cast<unsigned char>(byte);
    const std::string_view contents = frames.substr(kFrameHeadBytes, length);
    if ((static_cast<unsigned char>(frames[0]) & kTrailerFlag) != 0) return contents;
    frames.remove_prefix(kFrameHeadBytes + contents.size());
  }
  return {};
}

std::string percent_decoded(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto byte =
        text[0] == '%' && text.size() >= 3 ? parse_number<std::uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return plain;
}

// Parca answers 200 to a request that it refuses, and also, with its web page, to a path that it does not know.
std::optional<Refusal> parca_refusal_in(const HttpAnswer& answer) {
  enum : std::uint8_t { kInvalidArgument = 3, kDenied = 7, kExhausted = 8, kUnavailable = 14, kUnauthenticated = 16 };
  if (auto refusal = http_refusal_in(answer)) return refusal;
  const std::string_view lines =
      header_value(answer.headers, "grpc-status") ? answer.headers : trailers_in(answer.body);
  const std::optional<int> status = parse_number<int>(header_value(lines, "grpc-status").value_or(""));
  if (!status) return Refusal{.kind = "the answer is not Parca's", .hint = kNotTheStore};
  if (*status == 0) return std::nullopt;
  return Refusal{.kind = fmt::format("gRPC status {}", *status),
                 .detail = percent_decoded(header_value(lines, "grpc-message").value_or("")),
                 .hint = *status == kDenied || *status == kUnauthenticated ? "check --push-token-file" : "",
                 .may_pass = *status == kExhausted || *status == kUnavailable,
                 .is_of_contents = *status == kInvalidArgument};
}

}  // namespace

const Protocol& protocol_of(Store store) {
  static constexpr Protocol kPyroscope{"Pyroscope", true, pyroscope_request, pyroscope_refusal_in};
  static constexpr Protocol kParca{"Parca", false, parca_request, parca_refusal_in};
  return store == Store::kPyroscope ? kPyroscope : kParca;
}

}  // namespace livebytes
