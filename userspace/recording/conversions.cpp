#include "recording/conversions.h"

#include <nlohmann/json.hpp>

#include "base/numbers.h"
#include "base/text.h"

namespace livebytes::recording {

OwnerColumns columns_of(const Owner& owner) {
  if (const auto* cgroup = std::get_if<CgroupId>(&owner)) return {.cgroup = *cgroup};
  return {.process = std::get<ProcessId>(owner)};
}

Owner owner_in(const OwnerColumns& columns) {
  return columns.cgroup ? Owner(*columns.cgroup) : Owner(columns.process.value_or(ProcessId{}));
}

LabelColumns columns_of(const Labels& labels) {
  nlohmann::json general;
  for (const auto& [name, value] : general_labels(labels)) general[name] = printable(value);
  return {std::string(label_value(labels, kDeviceLabel)), labels.contains(kCopyOnWriteLabel),
          general.is_null() ? "" : general.dump()};
}

std::optional<Labels> labels_in(const LabelColumns& columns) {
  Labels labels;
  if (!columns.device.empty()) labels[kDeviceLabel] = columns.device;
  if (columns.copy_on_write) labels[kCopyOnWriteLabel] = "true";
  if (columns.general.empty()) return labels;

  const auto general = nlohmann::json::parse(columns.general, nullptr, /*allow_exceptions=*/false);
  if (!general.is_object()) return std::nullopt;
  for (const auto& [name, value] : general.items()) {
    if (!is_identifier(name) || !value.is_string()) return std::nullopt;
    labels[name] = value.get<std::string>();
  }
  return labels;
}

LowColumns columns_of(const std::optional<Levels>& lows) {
  LowColumns columns;
  if (lows) std::ranges::copy(lows->bytes, columns.bytes.begin());
  return columns;
}

std::optional<Levels> lows_in(const LowColumns& columns) {
  if (!columns.bytes.front()) return std::nullopt;
  Levels lows;
  std::ranges::transform(columns.bytes, lows.bytes.begin(), [](const auto& bytes) { return bytes.value_or(0); });
  return lows;
}

ViewRow row_of(View view, std::uint64_t live_bytes) {
  return {std::string(view->name), live_bytes,         std::string(view->counts),
          view->growth_rank,       view->counts_pages, view->on_device};
}

std::string joined_names(const ViewSet& views) {
  std::string names;
  for (const View view : views) names.append(names.empty() ? "" : ",").append(name_of(view));
  return names;
}

void ViewCatalogue::learn(const ViewRow& row) {
  constexpr std::size_t kMostDescribed = 64;
  // Every format writes a view's name as it is.
  if (find(row.view) || !is_identifier(row.view) || row.counts.empty() || described_.size() == kMostDescribed) return;
  described_[row.view] = described_view({.name = row.view,
                                         .counts = printable(row.counts),
                                         .growth_rank = row.growth_rank,
                                         .counts_pages = row.counts_pages,
                                         .on_device = row.on_device});
}

std::optional<View> ViewCatalogue::find(std::string_view name) const {
  const auto found = described_.find(name);
  return found == described_.end() ? view_named(name) : found->second;
}

ViewSet ViewCatalogue::find_joined(std::string_view names) const {
  ViewSet views;
  while (!names.empty()) {
    if (const auto view = find(take_field(names, ','))) views.insert(*view);
  }
  return views;
}

}  // namespace livebytes::recording
