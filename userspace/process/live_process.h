// A running process, read through /proc without stopping it. Only one thread may use it.
#pragma once

#include "process/process_image.h"

namespace livebytes {

class LiveProcess : public ProcessImage {
 public:
  // Any of its threads that still runs will do.
  explicit LiveProcess(int tid) : tid_(tid) {}

  [[nodiscard]] Result<std::vector<Mapping>> mappings() const override;
  [[nodiscard]] Result<UniqueFd> open_file(const Mapping& mapping) const override;
  [[nodiscard]] std::string root() const override;
  Status survey(std::uint64_t address, std::span<PageState> pages) const override;
  Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const override;

 private:
  Result<int> open_once(UniqueFd& file, std::string_view name) const;
  Status read_pagemap(std::uint64_t first, std::span<std::uint64_t> entries) const;
  Status await_migrations(std::uint64_t first, std::span<std::uint64_t> entries) const;

  int tid_;
  mutable bool has_waited_in_vain_ = false;
  mutable UniqueFd pagemap_;
  mutable UniqueFd memory_;
};

}  // namespace livebytes
