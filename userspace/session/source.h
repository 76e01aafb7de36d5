// Something that knows of memory and yields tables: the probes, or a reader of a heap or of a runtime's own figures.
#pragma once

#include "session/snapshot_builder.h"

namespace livebytes {

// Only the session's thread calls it.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual ViewSet views() const = 0;

  // Called about once a second, for upkeep that cannot wait for a snapshot.
  virtual void maintain() {}
  virtual void collect(SnapshotBuilder& builder) = 0;
  // Livebytes is about to be stopped, for any length of time. Returns false if the source must end instead.
  virtual bool prepare_to_pause() { return true; }
  // Lets go of the targets. One more `collect` follows.
  virtual void stop() {}

  // A descriptor that stays readable once no target is left; or -1 if the source has no targets of its own.
  [[nodiscard]] virtual int done_fd() const { return -1; }
};

using Sources = std::vector<std::unique_ptr<Source>>;

}  // namespace livebytes
