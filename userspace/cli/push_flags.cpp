#include "cli/push_flags.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "exporters/pprof/store_profile.h"
#include "exporters/push/protocols.h"
#include "exporters/push/series.h"

namespace livebytes {
namespace {

// No error quotes the URL, which may hold a password.
FlagReader store_url_into(PushOptions& options, Store store) {
  return [&options, store](const std::string& text) -> Status {
    std::string_view url = trim(text);
    if (contains_any(url, {"@", "?", "#"})) {
      return Error("the URL may have no user, password, query or fragment")
          .with_hint("use --push-user, --push-token-file and --push-label");
    }
    while (url.ends_with('/')) url.remove_suffix(1);
    if (!lowercase(url).starts_with("http://") && !lowercase(url).starts_with("https://"))
      return Error("the URL must be http:// or https:// and a host");
    options.urls[store] = url;
    return {};
  };
}

bool is_label_name(std::string_view name) {
  constexpr std::size_t kMostBytes = 64;
  const auto is_allowed = [](unsigned char letter) { return letter == '_' || (letter < 0x80 && std::isalnum(letter)); };
  return !name.empty() && name.size() <= kMostBytes && (name[0] < '0' || name[0] > '9') &&
         std::ranges::all_of(name, is_allowed);
}

Status add_push_label(Labels& labels, std::string_view text) {
  if (!contains(text, "=")) return Error(fmt::format("'{}' is not NAME=VALUE", text));
  const std::string name(trim(take_field(text, '=')));
  const std::string_view value = trim(text);
  if (!is_label_name(name)) {
    return Error("'" + name + "' is not a label's name")
        .with_hint("use up to 64 letters, digits and _, with no digit first");
  }
  if (name == "view" || name.starts_with("__")) return Error("the label " + name + " cannot be set");
  if (name == "service_name" && value.empty()) return Error("service_name cannot be taken away");
  if (value.size() > kMostStoreTextBytes)
    return Error(fmt::format("the value of {} has more than {} bytes", name, kMostStoreTextBytes));
  labels[name] = value;
  if (labels.size() > kMostPushLabels) return Error(fmt::format("there can be only {} labels", kMostPushLabels));
  return {};
}

}  // namespace

std::vector<Flag> push_flags(PushOptions& options) {
  return {
      {"--push-pyroscope", "URL", "Push profiles to this Pyroscope", store_url_into(options, Store::kPyroscope)},
      {"--push-parca", "URL", "Push profiles to this Parca", store_url_into(options, Store::kParca)},
      {"--push-interval", "TIME", "Least time between pushes (default 15s)", duration_into(set(options.interval))},
      {"--push-view", "VIEWS", "What to push (default: the whole heap, from inferred where that is traced)",
       each(view_into([&options](View view) { options.views.insert(view); }))},
      {"--push-label", "NAME=VALUE", "Set a label of each pushed series, such as service_name; NAME= removes one",
       [&options](const std::string& text) { return add_push_label(options.labels, text); }},
      {"--push-token-file", "FILE", "Send the store the bearer token in this file", word_into(options.token_file)},
      {"--push-user", "NAME", "Send the token as this user's password instead", word_into(options.user)},
      {"--push-tenant-file", "FILE", "Send the tenant in this file, as X-Scope-OrgID", word_into(options.tenant_file)},
      {"--push-ca-file", "FILE", "Trust only these PEM certificates for an https store", word_into(options.ca_file)}};
}

Status check_push_flags(const PushOptions& options) {
  if (options.urls.empty())
    return options == PushOptions() ? Status() : Error("the --push flags need --push-pyroscope or --push-parca");
  if (!options.user.empty() && options.token_file.empty()) return Error("--push-user needs --push-token-file");
  if (options.urls.size() > 1 && !options.token_file.empty())
    return Error("--push-token-file can go with only one store, so that neither gets the other's token");
  const auto is_https = [](const auto& entry) { return lowercase(entry.second).starts_with("https:"); };
  if (!options.ca_file.empty() && std::ranges::none_of(options.urls, is_https))
    return Error("--push-ca-file needs a URL that starts with https://");
  LB_TRY(load_http_client());
  for (const auto& [store, url] : options.urls) {
    const Status valid = check_url(url);
    if (!valid) return valid.error().with_context(fmt::format("the URL of {}", protocol_of(store).name));
  }
  LB_TRY(read_access(options));
  return {};
}

}  // namespace livebytes
