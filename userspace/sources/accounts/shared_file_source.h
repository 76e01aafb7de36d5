// The shared view of inspect: the files and segments that are there already, and who has them open.
#pragma once

#include "session/source.h"

namespace livebytes {

// It comes after the source that knows the cgroups.
class SharedFileSource : public Source {
 public:
  [[nodiscard]] ViewSet views() const override { return {View::kShared}; }
  void collect(SnapshotBuilder& builder) override;
};

}  // namespace livebytes
