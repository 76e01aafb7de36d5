// A process as a core file holds it, whether the kernel or gcore wrote that. Only one thread may use it.
#pragma once

#include <memory>

#include "process/core_notes.h"

namespace livebytes {

class CoreFile : public ProcessImage {
 public:
  // The program and its libraries are looked for under `root`.
  static Result<std::unique_ptr<CoreFile>> open(UniqueFd file, std::string root);

  [[nodiscard]] Cpu cpu() const { return cpu_; }
  [[nodiscard]] const CoreNotes& notes() const { return notes_; }
  // Of memory and notes that the file should have, but ends before.
  [[nodiscard]] std::uint64_t missing_bytes() const { return missing_bytes_; }
  // Of the memory that it has, the part that is no file's.
  [[nodiscard]] std::uint64_t anonymous_bytes() const;

  [[nodiscard]] Result<std::vector<Mapping>> mappings() const override { return mappings_; }
  // Fails for another build than the process ran, where the core can tell.
  [[nodiscard]] Result<UniqueFd> open_file(const Mapping& mapping) const override;
  [[nodiscard]] std::string root() const override { return root_; }
  Status survey(std::uint64_t address, std::span<PageState> pages) const override;
  [[nodiscard]] std::uint64_t skip_empty(std::uint64_t address) const override;
  Status read_surveyed(std::uint64_t address, std::span<std::uint8_t> bytes) const override;

 private:
  // Memory whose bytes follow one another in the file.
  struct Piece {
    AddressRange range;
    std::uint64_t offset = 0;
  };

  CoreFile() = default;
  void add_segment(const Elf64_Phdr& segment, std::uint64_t file_bytes);
  void add_pieces(std::uint64_t address, std::uint64_t offset, std::uint64_t size);
  void name_files();
  // Those that end after `address`.
  [[nodiscard]] std::span<const Piece> pieces_from(std::uint64_t address) const;

  UniqueFd file_;
  std::string root_;
  Cpu cpu_ = kHostCpu;
  CoreNotes notes_;
  std::vector<Mapping> mappings_;
  std::vector<Piece> pieces_;
  std::uint64_t missing_bytes_ = 0;
  std::uint64_t bytes_taken_ = 0;
};

}  // namespace livebytes
