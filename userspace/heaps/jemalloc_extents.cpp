#include "heaps/jemalloc_extents.h"

#include <algorithm>
#include <bit>

namespace livebytes::jemalloc {
namespace {

constexpr std::uint64_t kMetadataAlignment = 2 << 20;
constexpr std::uint64_t kRecordAlignment = 64;
constexpr std::uint64_t kLargestPage = 64 << 10;
constexpr std::uint64_t kMostPlaces = kLargestPage / kWordBytes;
constexpr std::size_t kBitmapWord = 8;  // of a record, after its flags, address, size and links
constexpr std::uint64_t kSlabBit = 1 << 12;

// In a record's flags, the state is followed by 8 bits of size class and then the count of free places.
struct Layout {
  int state_shift;
  int state_bits;
  std::uint64_t quantum;  // Redis builds it with 8
};

// 5.3, then 5.1 and 5.2, then 5.0.
constexpr std::array kLayouts{Layout{17, 3, 16}, Layout{17, 3, 8},  Layout{16, 2, 16},
                              Layout{16, 2, 8},  Layout{15, 2, 16}, Layout{15, 2, 8}};

// Four quanta, and then four classes for each doubling. Below a quantum of 16 there is one of 8. It is 0 past the last.
std::uint64_t size_of_class(const Layout& layout, std::uint64_t size_class) {
  if (layout.quantum == 16 && size_class-- == 0) return 8;
  if (size_class < 4) return (size_class + 1) * layout.quantum;
  const std::uint64_t doublings = size_class / 4 - 1;
  return doublings > 40 ? 0 : (layout.quantum << doublings) * (5 + size_class % 4);
}

// The first three words, if they may be a record at all.
struct Record {
  std::uint64_t place;
  std::uint64_t flags;
  std::uint64_t address;
  AddressRange range;
};

class RecordReader {
 public:
  explicit RecordReader(Memory& memory) : memory_(memory) {}

  // An extent that is in use, if the record agrees with itself under this layout.
  std::optional<Extent> active_extent(const Record& record, const Layout& layout) {
    if (state_in(record, layout) != 0) return std::nullopt;
    const std::uint64_t above_state = record.flags >> (layout.state_shift + layout.state_bits);
    const auto size_class = static_cast<std::uint32_t>(above_state & 0xff);
    Extent extent{record.range, record.address, size_of_class(layout, size_class)};
    if (extent.block_size == 0) return std::nullopt;
    if (record.flags & kSlabBit) return slab(record, extent, above_state >> 8 & 0x3ff);
    // A large block may start at random within a page that is added for it. From 5.3.1 it can be less than its class.
    const std::uint64_t size = record.range.size();
    if (extent.block_size < 4 * kPageBytes || size <= size_of_class(layout, size_class - 1) ||
        (size > extent.block_size && !std::has_single_bit(size - extent.block_size)) ||
        size > extent.block_size + kLargestPage)
      return std::nullopt;
    return extent;
  }

  // Dirty, muzzy and retained are 1 to 3.
  static std::uint64_t state_in(const Record& record, const Layout& layout) {
    return record.flags >> layout.state_shift & ((1U << layout.state_bits) - 1);
  }

  [[nodiscard]] Words bitmap() const { return bitmap_; }
  // Whether the last slab's bitmap agreed with its count. In a running process it need not.
  [[nodiscard]] bool was_exact() const { return was_exact_; }

 private:
  std::optional<Extent> slab(const Record& record, Extent extent, std::uint64_t free_places) {
    const std::uint64_t places = record.range.size() / extent.block_size;
    if (record.address != record.range.start || record.range.size() % extent.block_size != 0 || places > kMostPlaces ||
        record.range.size() > 7 * kLargestPage)
      return std::nullopt;
    bitmap_.resize((places + 63) / 64);
    const std::uint64_t place = record.place + kBitmapWord * kWordBytes;
    if (const Words near = memory_.in_window(place); near.size() >= bitmap_.size()) {
      std::copy_n(near.begin(), bitmap_.size(), bitmap_.begin());
    } else if (!memory_.read(place, bitmap_)) {
      return std::nullopt;
    }
    std::uint64_t set_bits = 0;
    for (const std::uint64_t word : bitmap_) set_bits += std::popcount(word);
    was_exact_ = (set_bits & 0x3ff) == free_places;
    extent.is_slab = true;
    if (set_bits != 0) extent.bitmap = 0;
    return extent;
  }

  Memory& memory_;
  std::vector<std::uint64_t> bitmap_;
  bool was_exact_ = false;
};

// A block of metadata begins with its size, a link, and a record of the part of it that is still unused.
std::optional<AddressRange> metadata_at(Memory& memory, std::uint64_t start) {
  const auto header = memory.read<5>(start);
  if (!header) return std::nullopt;
  const auto [size, next, flags, unused, unused_bytes] = *header;
  const AddressRange block{start, start + size};
  // The last two change one after the other.
  const bool fits = size != 0 && size % kMetadataAlignment == 0 && next % kPageBytes == 0 && unused > start &&
                    unused <= block.end && unused_bytes < size &&
                    unused + unused_bytes - block.end + kLargestPage <= 2 * kLargestPage;
  return fits && memory.anonymous().covers(block) ? std::optional(block) : std::nullopt;
}

std::vector<AddressRange> find_metadata(Memory& memory, std::uint64_t alignment) {
  std::vector<AddressRange> blocks;
  for (const Mapping& mapping : memory.mappings()) {
    if (!mapping.writable || !memory.anonymous().contains(mapping.start)) continue;
    std::uint64_t address = std::max(mapping.start, blocks.empty() ? 0 : blocks.back().end);
    while ((address = round_up(memory.next_in_memory({address, mapping.end}), alignment)) < mapping.end) {
      const auto block = metadata_at(memory, address);
      if (block) blocks.push_back(*block);
      address = block ? block->end : address + alignment;
    }
  }
  return blocks;
}

void for_each_record(Memory& memory, AddressRange block, auto&& visit) {
  memory.for_each_stretch(block, [&](std::uint64_t place, Words words) {
    for (std::size_t at = 0; at + 3 <= words.size(); at += kRecordAlignment / kWordBytes) {
      const std::uint64_t address = words[at + 1];
      const std::uint64_t start = round_down(address, kPageBytes);
      const AddressRange range{start, start + round_down(words[at + 2], kPageBytes)};
      if (address % kRecordAlignment == 0 && range.start < range.end && memory.anonymous().contains(start))
        visit(Record{place + at * kWordBytes, words[at], address, range});
    }
  });
}

// A process can hold several builds, so each block of metadata has its own vote.
const Layout* layout_of(Memory& memory, AddressRange block) {
  std::array<std::size_t, kLayouts.size()> votes{};
  RecordReader reader(memory);
  for_each_record(memory, block, [&](const Record& record) {
    constexpr std::size_t kEnough = 500;
    if (std::ranges::max(votes) >= kEnough) return;
    for (std::size_t layout = 0; layout < kLayouts.size(); ++layout) {
      const auto extent = reader.active_extent(record, kLayouts.at(layout));
      votes.at(layout) += extent && (!extent->is_slab || reader.was_exact());
    }
  });
  const auto* best = std::ranges::max_element(votes);
  return *best == 0 ? nullptr : &kLayouts.at(best - votes.begin());
}

void read_extents(Memory& memory, AddressRange block, const Layout& layout, Extents& extents) {
  RecordReader reader(memory);
  for_each_record(memory, block, [&](const Record& record) {
    const std::uint64_t state = RecordReader::state_in(record, layout);
    const std::uint64_t size_class = record.flags >> (layout.state_shift + layout.state_bits) & 0xff;
    // A free extent has the class after the last.
    if (state >= 1 && state <= 3 && size_of_class(layout, size_class) == 0) extents.all.push_back({record.range});
    auto extent = reader.active_extent(record, layout);
    if (!extent) return;
    if (extent->bitmap) {
      extent->bitmap = extents.bitmaps.size();
      extents.bitmaps.insert(extents.bitmaps.end(), reader.bitmap().begin(), reader.bitmap().end());
    }
    extents.all.push_back(*extent);
  });
}

// A large block's record has no start for its extent but the page of the block, and a build can have pages of any size.
void place_large_blocks(std::vector<Extent>& extents) {
  std::uint64_t slab_sizes = 0;
  for (const Extent& extent : extents) slab_sizes |= extent.is_slab ? extent.range.size() : 0;
  const std::uint64_t usual_page = slab_sizes == 0 ? kPageBytes : std::min(slab_sizes & -slab_sizes, kLargestPage);
  for (Extent& extent : extents) {
    if (extent.is_slab || extent.block_size == 0) continue;
    const std::uint64_t size = extent.range.size();
    const std::uint64_t page = size > extent.block_size ? size - extent.block_size : usual_page;
    const std::uint64_t start = round_down(extent.first_block, page);
    extent.range = {start, start + size};
    const std::uint64_t room = extent.range.contains(extent.first_block) ? extent.range.end - extent.first_block : 0;
    extent.block_size = std::min(extent.block_size, round_down(room, page));
  }
}

// Records that were read at different moments can claim the same pages. Those in use win.
void drop_overlaps(std::vector<Extent>& extents) {
  std::ranges::sort(extents, {}, &Extent::range);
  std::size_t kept = 0;
  for (Extent extent : extents) {
    while (kept != 0 && extent.range.start < extents[kept - 1].range.end && extent.block_size != 0 &&
           extents[kept - 1].block_size == 0) {
      AddressRange& free = extents[kept - 1].range;
      free.end = std::max(free.start, extent.range.start);
      if (free.size() == 0) --kept;
    }
    const std::uint64_t taken_until = kept == 0 ? 0 : extents[kept - 1].range.end;
    if (extent.block_size == 0) extent.range.start = std::max(extent.range.start, taken_until);
    if (extent.range.start >= taken_until && extent.range.start < extent.range.end) extents[kept++] = extent;
  }
  extents.resize(kept);
}

void find_outside_pointers(Memory& memory, AddressRange block, Extents& extents) {
  constexpr std::size_t kMostPointers = 1 << 16;
  memory.for_each_stretch(block, [&](std::uint64_t /*place*/, Words words) {
    for (const std::uint64_t word : words) {
      // Records and pages, which most of them point to, are aligned further.
      if (word % kWordBytes != 0 || word % kPageBytes == 0 || block.contains(word) || word >= kAddressLimit) continue;
      if (!extents.metadata.contains(word) && memory.anonymous().contains(word) && !extents.at(word) &&
          extents.outside_pointers.size() < kMostPointers)
        extents.outside_pointers.push_back(word);
    }
  });
}

}  // namespace

const Extent* Extents::at(std::uint64_t address) const {
  const auto found =
      std::ranges::partition_point(all, [&](const Extent& extent) { return extent.range.end <= address; });
  return found != all.end() && found->range.contains(address) ? &*found : nullptr;
}

Extents find_extents(Memory& memory, bool is_expected) {
  std::vector<AddressRange> blocks = find_metadata(memory, kMetadataAlignment);
  const auto is_aligned_version = [&](AddressRange block) {
    const Layout* layout = layout_of(memory, block);
    return layout && layout->state_shift != kLayouts.back().state_shift;
  };
  if ((is_expected || !blocks.empty()) && std::ranges::none_of(blocks, is_aligned_version))
    blocks = find_metadata(memory, kPageBytes);

  std::vector<const Layout*> layouts;
  layouts.reserve(blocks.size());
  for (const AddressRange& block : blocks) layouts.push_back(layout_of(memory, block));
  const auto known = std::ranges::find_if(layouts, [](const Layout* layout) { return layout != nullptr; });
  Extents extents;
  if (known == layouts.end()) return extents;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    // One with no extent in use may still have free ones.
    read_extents(memory, blocks[index], layouts[index] ? *layouts[index] : **known, extents);
    extents.metadata.add(blocks[index]);
  }
  place_large_blocks(extents.all);
  std::erase_if(extents.all, [&](const Extent& extent) { return !memory.anonymous().covers(extent.range); });
  drop_overlaps(extents.all);
  for (const AddressRange& block : blocks) find_outside_pointers(memory, block, extents);
  return extents;
}

}  // namespace livebytes::jemalloc
