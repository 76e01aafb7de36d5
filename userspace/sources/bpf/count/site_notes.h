// Turns the note of a site into kernel frames and labels.
#pragma once

#include "process/mounts.h"
#include "sources/bpf/count/site_registry.h"
#include "symbols/kernel_names.h"

namespace livebytes {

// The file's path through the first mount that shows it, or else from "...". One in no folder gets its kind's name.
std::string name_of_file(const lb_site_note& note, std::span<const Mount> mounts);

class SiteNotes {
 public:
  // `pid` is 0 if the site is no process's.
  void apply(const lb_site_note& note, Site& site, SiteRegistry& registry, int pid);
  [[nodiscard]] std::optional<Warning> warning() const { return kernel_names_.warning(); }

 private:
  struct Device {
    std::vector<Mount> mounts;
    int last_asked = 0;
  };

  std::span<const Mount> mounts_of(const lb_site_note& note, int pid);

  KernelNames kernel_names_;
  std::map<dev_t, Device> devices_;
};

}  // namespace livebytes
