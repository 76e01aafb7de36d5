// Unpacks the compressed parts of ELF files, a piece at a time.
#pragma once

#include <functional>

#include "base/byte_reader.h"
#include "elf/elf_file.h"

namespace livebytes {

enum class Packing : std::uint8_t { kZlib, kZstd, kXz };

// Unpacks `size` bytes of the file at `offset`. It stops at the first piece that `take` refuses, which bounds it.
Status inflate_from(const ElfFile& file, std::uint64_t offset, std::uint64_t size, Packing packing,
                    const std::function<Status(Bytes)>& take);

}  // namespace livebytes
