#include "process/process_image.h"

#include <fmt/core.h>

#include <algorithm>

namespace livebytes {

std::string without_deleted_mark(std::string_view path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return std::string(path);
}

Result<bool> ProcessImage::is_present(std::uint64_t address) const {
  PageState page{};
  LB_TRY(survey(address, {&page, 1}));
  return is_in_memory(page);
}

Status ProcessImage::read(std::uint64_t address, std::span<std::uint8_t> bytes) const {
  std::vector<PageState> pages((address % kPageBytes + bytes.size() + kPageBytes - 1) / kPageBytes);
  LB_TRY(survey(address, pages));
  if (!std::ranges::all_of(pages, is_in_memory)) return Error(fmt::format("{:#x} is not in memory", address));
  return read_surveyed(address, bytes);
}

}  // namespace livebytes
