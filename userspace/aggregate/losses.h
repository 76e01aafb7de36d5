// Puts what the kernel could not record into words, each with its remedy.
#pragma once

#include "kernel/programs.h"
#include "model/snapshot.h"

namespace livebytes {

void report_losses(const Programs& programs, Snapshot& snapshot);

}  // namespace livebytes
