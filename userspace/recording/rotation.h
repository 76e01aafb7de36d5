// Moves a recording aside, so that a new one can take its name.
#pragma once

#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

// While the result is open, nothing rotates that recording.
UniqueFd mark_as_being_written(const std::string& path);
Status check_not_being_written(const std::string& path);

// Renames run.db to run-TIME.db, by when it was last written, and returns that path; nothing if there is no run.db.
Result<std::optional<std::string>> rotate_recording(const std::string& path);
// Deletes all but the newest of those that `path` was renamed to.
void remove_rotated_recordings(const std::string& path, std::size_t kept);

}  // namespace livebytes
