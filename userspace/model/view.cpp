#include "model/view.h"

#include <deque>
#include <mutex>
#include <string>
#include <tuple>

namespace livebytes {

std::strong_ordering View::operator<=>(View other) const {
  const auto position = [](const ViewInfo* info) {
    return std::ranges::find(kViews, info, [](const ViewInfo& row) { return &row; }) - kViews.begin();
  };
  if (info_ == other.info_) return std::strong_ordering::equal;
  return std::pair(position(info_), info_->name) <=> std::pair(position(other.info_), other->name);
}

View described_view(const ViewInfo& info) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> texts;
  static std::deque<ViewInfo> kept;
  const std::lock_guard lock(mutex);
  ViewInfo& copy = kept.emplace_back(info);
  for (std::string_view* text : {&copy.name, &copy.counts, &copy.caveat}) *text = *texts.emplace(*text).first;
  return View(copy);
}

ViewSet views_with(bool ViewInfo::*trait) {
  ViewSet views;
  for (const ViewInfo& info : kViews) {
    if (info.*trait) views.emplace(info);
  }
  return views;
}

}  // namespace livebytes
