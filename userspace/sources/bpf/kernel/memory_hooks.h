// The programs on the kernel's own memory management, whose tracepoints and functions differ between versions.
#pragma once

#include "abi/settings.h"
#include "model/view.h"
#include "model/warning.h"
#include "sources/bpf/kernel/features.h"

struct bpf_link;
struct bpf_object;
struct bpf_program;

namespace livebytes {

struct DestroyLink {
  void operator()(bpf_link* link) const;
};

inline bool samples_pages(const ViewSet& views) {
  return views.contains(View::kResident) || views.contains(View::kShared) || views.contains(View::kCache);
}

class MemoryHooks {
 public:
  // Before loading. Turns on the programs that the views need and this kernel can take, and says how to read their
  // arguments.
  void choose(bpf_object* object, const ViewSet& views, const Features& features, const KernelTypes& types,
              lb_settings& settings);
  Status attach(lb_shared& shared);

  [[nodiscard]] const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  struct Chosen {
    bpf_program* program;
    std::string target;  // a tracepoint or a function
    const char* loss;    // what is wrong without it; null if tracing cannot do without it
  };

  void warn(const char* loss);

  std::vector<Chosen> chosen_;
  std::vector<std::unique_ptr<bpf_link, DestroyLink>> links_;
  std::vector<Warning> warnings_;
};

}  // namespace livebytes
