// The loaded BPF programs and their maps.
#pragma once

#include <memory>
#include <vector>

#include "abi/free_lists.h"
#include "abi/settings.h"
#include "sources/bpf/kernel/features.h"
#include "sources/bpf/kernel/hidden_pages.h"
#include "sources/bpf/kernel/memory_hooks.h"
#include "sources/bpf/plan/settings.h"

struct bpf_program;
struct tracer_bpf;

namespace livebytes {

// Sites beyond `max_stacks`, one for each table, for blocks whose own stack was lost.
inline constexpr std::uint32_t kReservedSites = 32 << 10;

class Programs {
 public:
  // Also attaches the tracepoints.
  static Result<std::unique_ptr<Programs>> load(const TraceSettings& trace, const Features& features,
                                                const KernelTypes& types);
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs();

  [[nodiscard]] const Features& features() const { return features_; }
  [[nodiscard]] const lb_settings& settings() const { return settings_; }
  [[nodiscard]] std::uint32_t max_sites() const { return max_sites_; }
  [[nodiscard]] lb_shared& shared() const;
  [[nodiscard]] int map(const char* name) const;
  [[nodiscard]] const bpf_program* program(const char* name) const;

  // How often the kernel skipped a tracepoint program because it was already running on that CPU.
  [[nodiscard]] std::uint64_t skipped_runs() const;

  // Adds the numbers from `first` up to, but not with, `end`.
  [[nodiscard]] Status stock(lb_free_list list, std::uint32_t first, std::uint32_t end) const;

  // Puts each new sampled page in the view that it has turned out to belong to. Call it often.
  void check_pages() const;
  // Samples the kernel's blocks more coarsely as their table fills. Call it often.
  void fit_kernel_blocks() const;
  // Of what the probes cannot do on this kernel.
  [[nodiscard]] const std::vector<Warning>& warnings() const { return warnings_; }

  // The memory of the maps that are not part of our own RSS.
  [[nodiscard]] std::uint64_t unmapped_bytes() const;

 private:
  Programs() = default;
  Status configure(const TraceSettings& trace, const KernelTypes& types);
  void size_maps(const TraceSettings& trace);
  Status load_into_kernel();
  Status attach_tracepoints();

  Features features_;
  lb_settings settings_{};
  std::uint32_t max_sites_ = 0;
  tracer_bpf* skeleton_ = nullptr;
  std::vector<std::unique_ptr<bpf_link, DestroyLink>> tracepoints_;
  HiddenPages hidden_pages_;
  MemoryHooks hooks_;
  std::vector<Warning> warnings_;
};

}  // namespace livebytes
