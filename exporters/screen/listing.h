// The rows of the live screen's tables: processes, stacks, holders and types.
#pragma once

#include "analysis/standings.h"
#include "exporters/screen/place.h"
#include "exporters/terminal/page.h"

namespace livebytes {

// The snapshot must outlive it.
class Listing {
 public:
  // Has the rows with `search` in them, in any letter case. `order` counts the times that it was sorted again.
  Listing(const Snapshot& snapshot, const Place& place, const std::string& search, std::size_t order);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  // What opening a row leads to. For a process, the tab is left to be picked.
  [[nodiscard]] Place opens(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> find(const Place& opened) const;

  // Its total and its order.
  [[nodiscard]] TextLine caption() const;
  [[nodiscard]] TextLine heading() const;
  [[nodiscard]] TextLine row(std::size_t index, FrameNames& names) const;

  struct Entry {
    std::optional<Standing> standing;
    std::optional<Owner> owner;
    const Stack* stack = nullptr;
    std::string title;  // of what is neither a process nor a stack
    Amount live;
    std::int64_t change = 0;
    double bytes_per_second = 0;
    bool estimated = false;
  };

 private:
  void list_processes(const std::string& search);
  void list_rows(const std::string& search);
  [[nodiscard]] TextLine describe_stack(const Stack& stack, FrameNames& names) const;

  const Snapshot& snapshot_;
  Place place_;
  RecentChange recent_;
  std::string_view order_name_;
  std::vector<Entry> entries_;
  std::set<Owner> owners_;  // of its stacks
};

// The tables of an owner, or of all: its views that hold something, with holders and types for the objects view.
std::vector<Place> tabs_of(const Snapshot& snapshot, std::optional<Owner> owner);
// The one to open first.
Place first_tab_of(const Snapshot& snapshot, std::optional<Owner> owner);
std::string_view tab_name(const Place& place);

}  // namespace livebytes
