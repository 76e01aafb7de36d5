// Brings a recording back under its size cap by dropping old snapshots.
#pragma once

#include <set>

#include "recording/database.h"
#include "recording/schema.h"

namespace livebytes::recording {

Result<std::uint64_t> bytes_in_use(Database& database);

// Drops snapshots, but neither the last nor those in `spared`, until `goal` bytes are in use or none is left to drop.
// Every snapshot that stays reads as it did before.
Status thin(Database& database, std::uint64_t goal, const std::set<Id>& spared);

}  // namespace livebytes::recording
