// The objects view, summed by holder, type or size, with what the largest sums are made of.
#pragma once

#include <span>

#include "exporters/terminal/page.h"

namespace livebytes {

// Printable. Where a row of the objects view has none, they say why in brackets.
std::string holder_title(const Stack& row);
std::string type_title(const Stack& row);

// Of these owners' censuses: ", as of 4.0s ago", or nothing.
std::string describe_census_age(const Snapshot& snapshot, const std::set<Owner>& owners);

// The snapshot and the options must outlive it.
class ObjectTable {
 public:
  // Rows of other views are passed over.
  ObjectTable(const Snapshot& snapshot, std::span<const Stack* const> rows, const TerminalOptions& options);

  // Of the sums that are at least `least_share` of the whole, `most` are shown. `ending` follows the total.
  void add_to(Page& page, std::size_t most, double least_share = 0, const std::string& ending = "") const;

 private:
  struct Sum {
    std::string title;
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    std::uint64_t lost_bytes = 0;
    std::map<std::string, Sum> parts;

    void add(const Stack& row);
    Sum& part(const std::string& name) { return parts.try_emplace(name, Sum{name}).first->second; }
    [[nodiscard]] std::vector<const Sum*> largest_first() const;
  };

  void add_with_parts(Page& page, const Sum& sum) const;
  void add_sum(Page& page, const Sum& sum, bool is_part, const std::string& ending = "") const;

  const Snapshot& snapshot_;
  const TerminalOptions& options_;
  Sum all_;
  std::set<Owner> owners_;
};

}  // namespace livebytes
