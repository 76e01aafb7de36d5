// The capabilities of this process.
#pragma once

namespace livebytes {

// Takes a CAP_ constant of <linux/capability.h>.
bool has_capability(int capability);

}  // namespace livebytes
