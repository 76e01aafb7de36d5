#include "model/view.h"

namespace livebytes {

std::optional<View> view_named(std::string_view name) {
  for (const ViewInfo& info : kViews) {
    if (info.name == name) return info.view;
  }
  return std::nullopt;
}

}  // namespace livebytes
