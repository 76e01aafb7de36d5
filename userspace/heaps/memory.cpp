#include "heaps/memory.h"

#include <algorithm>

namespace livebytes {
namespace {

// Listing the pages of this much takes a few seconds.
constexpr std::uint64_t kLargestMapping = 2ULL << 40;

std::span<std::uint8_t> bytes_of(std::span<std::uint64_t> words) {
  return {reinterpret_cast<std::uint8_t*>(words.data()), words.size_bytes()};
}

// The first of some ranges in order that ends after `address`.
auto first_ending_after(const auto& ranges, std::uint64_t address) {
  return std::ranges::partition_point(ranges, [&](const auto& range) { return range.end <= address; });
}

}  // namespace

bool is_device(const Mapping& mapping) {
  const std::string_view path = mapping.path;
  if (path.starts_with("/dev/"))
    return path != "/dev/zero" && !path.starts_with("/dev/shm/") && !path.starts_with("/dev/hugepages");
  // Of the kernel's own, such as [vvar] and anon_inode:[io_uring], only these are ordinary memory.
  const bool is_ordinary = path.empty() || path == "[heap]" || path == "[stack]" || path.starts_with("[anon");
  return path.starts_with('/') ? path.starts_with("/sys/") || path.starts_with("/proc/") || path.starts_with("/dmabuf")
                               : !is_ordinary;
}

Status Memory::refresh() {
  mappings_ = LB_TRY(image_.mappings());
  std::erase_if(mappings_, [](const Mapping& mapping) { return mapping.end > kAddressLimit; });
  if (mappings_.empty()) return Error("it has no memory");
  anonymous_ = too_large_ = {};
  devices_.clear();
  for (const Mapping& mapping : mappings_) {
    const AddressRange range{mapping.start, mapping.end};
    if (is_device(mapping)) {
      devices_.push_back(range);
    } else if (range.size() > kLargestMapping) {
      if (mapping.writable) too_large_.add(range);
    } else if (is_anonymous(mapping)) {
      anonymous_.add(range);
    }
  }
  met_swap_ = false;
  own_pages_.clear();
  forget_window();
  // So that a process which may not be read is told from an empty one.
  survey(round_down(mappings_.front().start, kSurveyBytes));
  LB_TRY(status_);
  return image_.read_surveyed(0, {});
}

const Mapping* Memory::mapping_at(std::uint64_t address) const {
  const auto found = first_ending_after(mappings_, address);
  return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

void Memory::forget_window() { window_range_ = surveyed_ = {}; }

void Memory::survey(std::uint64_t start) {
  surveyed_ = {start, start + kSurveyBytes};
  if (status_ && progress_.cancelled) status_ = Error("the reading was stopped");
  const bool is_mappable = !mappings_.empty() && start < mappings_.back().end;
  if (!status_ || !is_mappable || !image_.survey(start, pages_)) {
    pages_.fill(PageState::kAbsent);
    // The last stretch can reach past the end of the address space, and then only its start can be listed.
    const std::uint64_t count = (mappings_.back().end - std::min(start, mappings_.back().end)) / kPageBytes;
    if (status_ && is_mappable)
      status_ = image_.survey(start, std::span(pages_).first(std::min<std::uint64_t>(count, pages_.size())));
  }
  for (auto device = first_ending_after(devices_, start); device != devices_.end() && device->start < surveyed_.end;
       ++device) {
    for (std::uint64_t page = std::max(start, device->start); page < std::min(surveyed_.end, device->end);
         page += kPageBytes)
      pages_.at((page - start) / kPageBytes) = PageState::kAbsent;
  }
  std::bitset<kSurveyBytes / kPageBytes> own;
  for (std::size_t page = 0; page < own.size(); ++page) own[page] = pages_.at(page) == PageState::kOwn;
  if (own.any() || own_pages_.contains(start)) own_pages_[start] = own;
}

bool Memory::was_own(std::uint64_t address) const {
  const auto pages = own_pages_.find(round_down(address, kSurveyBytes));
  return pages != own_pages_.end() && pages->second[address % kSurveyBytes / kPageBytes];
}

PageState Memory::state_of(std::uint64_t address) {
  if (address >= kAddressLimit) return PageState::kAbsent;
  if (!surveyed_.contains(address)) survey(round_down(address, kSurveyBytes));
  const PageState state = pages_[(address - surveyed_.start) / kPageBytes];
  met_swap_ |= state == PageState::kSwapped;
  return state;
}

Words Memory::load_window(std::uint64_t address) {
  if (!is_in_memory(state_of(address))) return {};
  const std::uint64_t start = round_down(address, kPageBytes);
  std::uint64_t end = start + kPageBytes;
  // A file's pages beside a program's own are seldom wanted, and reading them would mark them as used.
  const PageState state = state_of(address);
  while (end < std::min(start + kWindowBytes, surveyed_.end) && pages_[(end - surveyed_.start) / kPageBytes] == state)
    end += kPageBytes;
  window_range_ = {};
  // Part of it may have been unmapped since the survey.
  for (const std::uint64_t size : {end - start, kPageBytes}) {
    if (!image_.read_surveyed(start, bytes_of(window_).first(size))) continue;
    window_range_ = {start, start + size};
    progress_.bytes.fetch_add(size, std::memory_order_relaxed);
    break;
  }
  return in_window(address);
}

bool Memory::read(std::uint64_t address, std::span<std::uint64_t> words) {
  const auto device = first_ending_after(devices_, address);
  if (!status_ || progress_.cancelled || address >= kAddressLimit ||
      (device != devices_.end() && device->start < address + words.size_bytes()))
    return false;
  // Should such a page have been given back since, reading it maps the kernel's one page of zeros.
  const bool is_known =
      words.size_bytes() <= kPageBytes && was_own(address) && was_own(address + words.size_bytes() - 1);
  return static_cast<bool>(is_known ? image_.read_surveyed(address, bytes_of(words))
                                    : image_.read(address, bytes_of(words)));
}

std::uint64_t Memory::next_in_memory(AddressRange range) {
  for (std::uint64_t address = range.start; address < range.end && status_;) {
    if (!surveyed_.contains(address) && (address = image_.skip_empty(address)) >= std::min(range.end, kAddressLimit))
      break;
    if (is_in_memory(state_of(address))) return address;
    address = round_down(address, kPageBytes) + kPageBytes;
  }
  return range.end;
}

std::uint64_t Memory::bytes_in_memory(AddressRange range) {
  std::uint64_t bytes = 0;
  while ((range.start = next_in_memory(range)) < range.end) {
    const std::uint64_t end = std::min(range.end, round_down(range.start, kPageBytes) + kPageBytes);
    bytes += end - std::exchange(range.start, end);
  }
  return bytes;
}

}  // namespace livebytes
