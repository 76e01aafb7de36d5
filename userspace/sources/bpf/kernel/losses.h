// Puts what the kernel could not record into words, each with its remedy.
#pragma once

#include "session/snapshot_builder.h"
#include "sources/bpf/kernel/kernel.h"

namespace livebytes {

void report_losses(const Kernel& kernel, SnapshotBuilder& builder);

}  // namespace livebytes
