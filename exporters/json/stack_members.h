// The members that a stack has in a snapshot and in a difference alike.
#pragma once

#include <unordered_map>

#include "exporters/common/json_values.h"
#include "model/snapshot.h"

namespace livebytes {

inline constexpr int kJsonFormatVersion = 1;

// Its language, function, source line and module.
Json frame_names_json(const Frame& frame);

// Frames are nearly all of the output, so each is serialised once. They must outlive it.
class StackEnding {
 public:
  explicit StackEnding(Json (&describe)(const Frame&)) : describe_(describe) {}

  // The labels and frames of a stack whose object is open, and the closing brace.
  std::string text(const Stack& stack);

 private:
  Json (&describe_)(const Frame&);
  std::unordered_map<const Frame*, std::string> frames_;
};

}  // namespace livebytes
