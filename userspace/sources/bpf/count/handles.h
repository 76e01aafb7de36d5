// Device memory that is made behind a handle and mapped apart. It lives until the handle and its mappings are gone.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <unordered_map>

#include "abi/events.h"
#include "abi/tables.h"

namespace livebytes {

class Handles {
 public:
  struct Memory {
    lb_block block{};
    int references = 1;
  };

  void apply(const lb_handle_event& event);

  [[nodiscard]] lb_site_counters counters(std::uint32_t site) const;
  [[nodiscard]] const std::list<Memory>& live() const { return live_; }

 private:
  using Reference = std::list<Memory>::iterator;
  void drop(Reference memory);
  void destroy(std::uint64_t handle);
  void unmap(std::uint64_t address, std::uint64_t size);

  std::list<Memory> live_;
  std::unordered_map<std::uint64_t, Reference> by_handle_;
  std::map<std::uint64_t, Reference> by_address_;
  std::unordered_map<std::uint32_t, lb_site_counters> counters_;
};

}  // namespace livebytes
