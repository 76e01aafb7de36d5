// Where on the live screen the user is. A place outlasts the snapshots that it is shown from.
#pragma once

#include "model/snapshot.h"

namespace livebytes {

enum class Shows : std::uint8_t { kProcesses, kStacks, kHolders, kTypes, kOneStack, kFindings, kHelp };

struct Place {
  Shows shows = Shows::kProcesses;
  std::optional<Owner> owner;  // unset for all but past processes
  View view;
  std::optional<std::string> holder, type;  // only rows of the objects view with these titles
  StackId stack{};

  bool operator==(const Place&) const = default;
};

}  // namespace livebytes
