#include "model/view.h"

namespace livebytes {

std::optional<View> view_named(std::string_view name) {
  for (const ViewInfo& info : kViews) {
    if (info.name == name) return info.view;
  }
  return std::nullopt;
}

std::vector<View> ViewSet::list() const {
  std::vector<View> views;
  for (const ViewInfo& info : kViews) {
    if (has(info.view)) views.push_back(info.view);
  }
  return views;
}

}  // namespace livebytes
