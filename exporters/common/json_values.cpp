#include "exporters/common/json_values.h"

namespace livebytes {

Json json_of(const std::vector<Warning>& warnings) {
  Json list = Json::array();
  for (const Warning& warning : warnings) {
    list.push_back({{"message", printable(warning.message)}, {"remedy", printable(warning.remedy)}});
  }
  return list;
}

std::string open_object(const Json& object) {
  std::string text = object.dump();
  text.pop_back();
  return text;
}

}  // namespace livebytes
