// The device memory that userspace counts. What is made behind a handle and mapped apart lives until the handle and
// its mappings are gone. What is added as a plain block lives until it is dropped.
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
    std::uint64_t address = 0;  // where it was last mapped, if anywhere
  };

  using Reference = std::list<Memory>::iterator;

  // For the operations that create, map, unmap and destroy.
  void apply(const lb_handle_event& event);
  Reference add(const lb_block& block);
  void drop(Reference memory);

  [[nodiscard]] lb_site_counters counters(std::uint32_t site) const;
  [[nodiscard]] const std::list<Memory>& live() const { return live_; }

 private:
  void destroy(std::uint64_t handle);
  void unmap(std::uint64_t address, std::uint64_t size);

  std::list<Memory> live_;
  std::unordered_map<std::uint64_t, Reference> by_handle_;
  std::map<std::uint64_t, Reference> by_address_;
  std::unordered_map<std::uint32_t, lb_site_counters> counters_;
};

}  // namespace livebytes
