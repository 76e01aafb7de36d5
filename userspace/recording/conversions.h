// The model's owners, labels and views, to and from the columns that hold them.
#pragma once

#include <map>

#include "recording/schema.h"

namespace livebytes::recording {

OwnerColumns columns_of(const Owner& owner);
Owner owner_in(const OwnerColumns& columns);

LabelColumns columns_of(const Labels& labels);
// Unset if they are damaged.
std::optional<Labels> labels_in(const LabelColumns& columns);

LowColumns columns_of(const std::optional<Levels>& lows);
std::optional<Levels> lows_in(const LowColumns& columns);

ViewRow row_of(View view, std::uint64_t live_bytes);
std::string joined_names(const ViewSet& views);

// The views of this build, and those that a recording describes.
class ViewCatalogue {
 public:
  void learn(const ViewRow& row);

  [[nodiscard]] std::optional<View> find(std::string_view name) const;
  // Passes over names that it does not know.
  [[nodiscard]] ViewSet find_joined(std::string_view names) const;

 private:
  std::map<std::string, View, std::less<>> described_;
};

}  // namespace livebytes::recording
