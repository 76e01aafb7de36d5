// Lines that are a request's method, path, headers and arguments; and the same bytes as a store's answer, an address
// and a token's file. No socket is opened, and no capture runs.
#include "base/files.h"
#include "base/numbers.h"
#include "exporters/common/credentials.h"
#include "exporters/http/endpoint.h"
#include "exporters/http/routes.h"
#include "exporters/push/protocols.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

void answer_request(std::string_view lines) {
  Request request;
  for (std::string_view* field : {&request.method, &request.path, &request.authorization, &request.accept})
    *field = take_field(lines, '\n');
  while (!lines.empty()) {
    std::string_view value = take_field(lines, '\n');
    const std::string name(take_field(value, '='));
    request.query[name] = value;
  }
  const Snapshot snapshot{.views = {View::kHeap, View::kInferred}, .processes = {{.pid = 7, .comm = "job"}}};
  const RouteOptions options{.token = "sesame",
                             .captures = {.folder = "unused", .still_runs = [](const Process&) { return false; }}};
  Captures captures;
  const Response response =
      answer(request, options, std::make_shared<Publication>(std::make_shared<Snapshot>(snapshot)), captures);
  require(response.body != nullptr, "an answer has a body");
  require(response.status != 200 || request.path.ends_with("z") ||
              request.authorization.find("sesame") != std::string_view::npos,
          "data needs the token");
}

}  // namespace

void http(Bytes input) {
  const std::string text(as_text(input));
  answer_request(text);
  for (const Store store : {Store::kPyroscope, Store::kParca}) {
    for (const long status : {200, 400}) {
      (void)protocol_of(store).refusal_in({.status = status, .headers = text});
      (void)protocol_of(store).refusal_in({.status = status, .body = text});
    }
  }
  (void)parse_endpoint(text);
  const UniqueFd file = file_holding(input);
  (void)read_word_file(path_of_descriptor(file.get()), "token");
  (void)read_pem(path_of_descriptor(file.get()));
}

}  // namespace livebytes::fuzz
