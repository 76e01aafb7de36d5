// Where profiles are pushed, and how.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "model/labels.h"
#include "model/view.h"

namespace livebytes {

enum class Store : std::uint8_t { kPyroscope, kParca };

struct PushOptions {
  std::map<Store, std::string> urls;  // with no slash at the end
  Duration interval = std::chrono::seconds(15);
  ViewSet views;  // empty for those that make up the whole heap
  Labels labels;  // an empty value takes the label away
  std::string user, token_file, tenant_file, ca_file;

  bool operator==(const PushOptions&) const = default;
};

}  // namespace livebytes
