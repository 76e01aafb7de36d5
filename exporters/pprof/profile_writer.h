// Encodes samples as a pprof profile, in a form that Parca, Pyroscope and Alloy also read rightly.
#pragma once

#include <span>

#include "base/output_file.h"
#include "model/snapshot.h"

namespace livebytes {

struct ProfileSample {
  const Stack* stack = nullptr;  // gives the frames and the labels
  Amount allocated, live;
  bool names_owner = true;  // with the labels pid and comm, or cgroup
};

struct ProfileHeader {
  View view;
  std::vector<std::string> comments;
  std::size_t most_text_bytes = SIZE_MAX;  // longer names and labels lose their middle
};

// Printable, and no longer than `most_bytes`, which is at least 8.
std::string printable_within(std::string_view bytes, std::size_t most_bytes);

// Compresses it, and returns its size before that.
std::size_t write_profile(const Snapshot& snapshot, const ProfileHeader& header, std::span<const ProfileSample> samples,
                          const ByteSink& sink);

// How many of the first samples a profile has room for in `most_bytes`, before compression.
std::size_t samples_that_fit(const Snapshot& snapshot, const ProfileHeader& header,
                             std::span<const ProfileSample> samples, std::size_t most_bytes);

}  // namespace livebytes
