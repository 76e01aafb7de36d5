#include "model/labels.h"

#include <algorithm>

#include "base/text.h"

namespace livebytes {

std::string_view label_value(const Labels& labels, std::string_view name) {
  const auto found = labels.find(name);
  return found == labels.end() ? std::string_view() : found->second;
}

Labels without(Labels labels, std::initializer_list<const char*> names) {
  std::erase_if(labels, [&](const auto& label) { return std::ranges::count(names, label.first) != 0; });
  return labels;
}

Labels general_labels(const Labels& labels) { return without(labels, {kDeviceLabel, kCopyOnWriteLabel}); }

std::string describe_device(const Labels& labels) {
  const std::string_view device = label_value(labels, kDeviceLabel);
  return device.empty() ? "" : (contains(device, ":") ? "on " : "on device ") + printable(device);
}

std::string label_text(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : general_labels(labels)) {
    text.append(text.empty() ? "[" : ", ").append(name).append("=").append(printable(value));
  }
  return text.empty() ? text : text + "]";
}

std::string with_labels(std::string text, const Labels& labels) {
  if (const std::string more = label_text(labels); !more.empty()) text.append(" ").append(more);
  return text;
}

}  // namespace livebytes
