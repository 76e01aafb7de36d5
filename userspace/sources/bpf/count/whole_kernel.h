// The kernel view with no target, which is shown as the root cgroup's.
#pragma once

#include "sources/bpf/count/process_record.h"

namespace livebytes {

class WholeKernel {
 public:
  WholeKernel(const WholeKernelOpened& opened, const CountContext& context);

  void report(SnapshotBuilder& builder, const Tallies& tallies);

 private:
  const CountContext& context_;
  TableId table_;
};

}  // namespace livebytes
