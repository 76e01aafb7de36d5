#include "exporters/push/pusher.h"

#include <fmt/core.h>

#include <array>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wakeup.h"
#include "exporters/pprof/store_profile.h"

namespace livebytes {
namespace {

constexpr Duration kLongestRequest = std::chrono::seconds(10);
constexpr std::array<Duration, 2> kWaitsBeforeRetries{std::chrono::milliseconds(500), std::chrono::seconds(1)};
// Pyroscope takes 4 MiB a second by default, and may keep a part of a request that goes over that.
constexpr Duration kTimePerByte = Duration(std::chrono::seconds(1)) / (4 << 20);
constexpr std::size_t kMostDetailBytes = 400;
constexpr std::size_t kMostCausesTold = 16;

bool is_empty(const ProfileSample& sample) {
  return (sample.allocated.bytes | sample.allocated.count | sample.live.bytes | sample.live.count) == 0;
}

// A proxy's error page can quote the request's headers, and with them the token, perhaps in base64.
bool may_tell_secret(std::string_view text, const StoreAccess& access) {
  if (access.token.empty()) return false;
  return contains(text, access.token) || (!access.user.empty() && contains(lowercase(text), "basic "));
}

}  // namespace

Pusher::Pusher(Store store, PushOptions options, int cancel_fd)
    : protocol_(protocol_of(store)),
      url_(options.urls.at(store)),
      options_(std::move(options)),
      cancel_fd_(cancel_fd) {}

void Pusher::push(const Snapshot& snapshot, const ViewSet& views) {
  std::optional<Refusal> refusal;
  bool any_sent = false;
  try {
    std::vector<Series> all = series_of(snapshot, views, options_.labels);
    refusal = push_all(snapshot, all, any_sent);
  } catch (const std::exception& error) {
    refusal = Refusal{.kind = error.what()};
  }
  if (refusal) return tell_of(*refusal);
  if (!any_sent || failed_pushes_ == 0) return;
  log_line(fmt::format("pushing to {} at {} works again, after {}", protocol_.name, url_,
                       counted(std::exchange(failed_pushes_, 0), "failure")));
  causes_told_.clear();
}

std::optional<Refusal> Pusher::push_all(const Snapshot& snapshot, std::vector<Series>& all, bool& any_sent) {
  // Read each time, since tokens are replaced while a service runs.
  const Result<StoreAccess> access = read_access(options_);
  if (!access) return Refusal{.kind = access.error().message(), .hint = access.error().hint()};
  allocated_.forget_all_but(all);
  std::optional<Refusal> refusal;
  Batch batch;
  const auto send_batch = [&] {
    any_sent = true;
    if (auto refused = send(std::exchange(batch, {}), *access)) refusal = std::move(refused);
    return !refusal || refusal->is_of_contents;
  };
  for (Series& series : all) {
    if (protocol_.wants_changes) allocated_.subtract_from(series);
    std::erase_if(series.samples, is_empty);
    if (series.samples.empty()) continue;
    LabelledProfile profile{series.labels};
    std::size_t bytes = write_store_profile(snapshot, {series.view}, series.samples, /*sums_allocated=*/true,
                                            [&](std::string_view part) { profile.gzipped += part; });
    for (const auto& [name, value] : series.labels) bytes += name.size() + value.size();
    if (!batch.profiles.empty() && batch.bytes + bytes > kMostStoreBytes && !send_batch()) return refusal;
    batch.profiles.push_back(std::move(profile));
    batch.series.push_back(&series);
    batch.bytes += bytes;
  }
  if (!batch.profiles.empty()) send_batch();
  return refusal;
}

std::optional<Refusal> Pusher::send(const Batch& batch, const StoreAccess& access) {
  const HttpRequest request = protocol_.request(url_, batch.profiles);
  std::optional<Refusal> refusal;
  for (std::size_t retries = 0;; ++retries) {
    while (monotonic_now() < next_request_ && !is_readable(cancel_fd_)) wait_readable({cancel_fd_}, next_request_);
    const HttpAnswer answer =
        is_readable(cancel_fd_) ? HttpAnswer() : client_.post(request, access, kLongestRequest, cancel_fd_);
    if (answer.status == 0 && is_readable(cancel_fd_))
      return refusal.value_or(Refusal{.kind = "it had not taken the last profiles when livebytes ended"});
    next_request_ = monotonic_now() + kTimePerByte * batch.bytes;
    refusal = protocol_.refusal_in(answer);
    if (!refusal) break;
    if (may_tell_secret(refusal->detail, access)) refusal->detail = "its answer is left out, as it may quote the token";
    if (!refusal->may_pass || retries == kWaitsBeforeRetries.size()) return refusal;
    next_request_ = monotonic_now() + kWaitsBeforeRetries.at(retries);
  }
  has_succeeded_ = true;
  if (protocol_.wants_changes) {
    for (const Series* series : batch.series) allocated_.note_taken(*series);
  }
  return std::nullopt;
}

void Pusher::tell_of(const Refusal& refusal) {
  ++failed_pushes_;
  if (causes_told_.size() >= kMostCausesTold || !causes_told_.insert(refusal.kind).second) return;
  const std::string cause =
      refusal.detail.empty() ? refusal.kind
                             : fmt::format("{} ({})", printable_within(refusal.detail, kMostDetailBytes), refusal.kind);
  log_line(
      Error(fmt::format("cannot push to {} at {}: {}", protocol_.name, url_, cause)).with_hint(refusal.hint).text());
}

}  // namespace livebytes
