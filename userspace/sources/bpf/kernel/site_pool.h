// The kernel's sites: the numbers that it may hand out, and each one's counters.
#pragma once

#include <mutex>
#include <optional>

#include "sources/bpf/kernel/programs.h"

namespace livebytes {

class SitePool {
 public:
  explicit SitePool(const Programs& programs);
  Status open();

  [[nodiscard]] std::uint32_t size() const { return programs_.max_sites(); }

  // A site that the kernel never hands out itself.
  std::optional<std::uint32_t> take_reserved();
  std::uint32_t new_table_id() { return ++last_table_id_; }

  // Never shows more freed than allocated.
  [[nodiscard]] lb_site_counters read(std::uint32_t site) const;
  // Makes the kernel forget the stack, so that the site gets no more blocks.
  void forget_stack(std::uint64_t hash) const;
  // Adds what a site that holds nothing once allocated to the totals of another.
  void add_totals(std::uint32_t site, const lb_site_counters& totals);
  [[nodiscard]] bool is_reserved(std::uint32_t site) const { return site >= first_reserved_; }
  [[nodiscard]] std::uint32_t capacity() const { return first_reserved_; }
  // For a site that no block names any more.
  void release(std::uint32_t site, std::uint64_t hash);

  // These do nothing unless the settings keep peaks. A table's is followed from before its first block, or not at all.
  void follow_peak(std::uint32_t table) const;
  void forget_peak(std::uint32_t table) const;
  [[nodiscard]] std::optional<lb_table_peak> peak_of(std::uint32_t table) const;
  [[nodiscard]] lb_amount held_at_peak(std::uint32_t site, const lb_table_peak& peak) const;

 private:
  template <typename Visit>
  void for_each_part(std::uint32_t site, Visit visit) const;

  const Programs& programs_;
  const int free_sites_;
  const int free_rows_;
  const int site_by_hash_;
  const int table_peaks_;
  const std::uint32_t first_reserved_;
  std::shared_ptr<lb_site[]> sites_;
  std::shared_ptr<lb_site_counters[]> busy_rows_;
  std::shared_ptr<lb_site_peak[]> site_peaks_;  // null unless peaks are kept
  std::uint32_t last_table_id_ = 0;
  std::mutex reserved_mutex_;
  std::vector<std::uint32_t> reserved_;
};

}  // namespace livebytes
