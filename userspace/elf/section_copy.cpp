#include "elf/section_copy.h"

#include <endian.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/units.h"
#include "elf/inflate.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kBlockBytes = 4096;
// ELFCOMPRESS_ZSTD, which glibc 2.36's header lacks.
constexpr std::uint32_t kZstdType = 2;

struct PackedHeader {
  Packing packing;
  std::uint64_t header_bytes;
  std::uint64_t inflated_bytes;
};

bool is_packed_the_old_way(const Section& section) { return section.name.starts_with(".zdebug"); }

Result<PackedHeader> read_packed_header(const ElfFile& file, const Section& section) {
  const auto bytes = LB_TRY(file.read(section.offset, std::min<std::uint64_t>(section.size, sizeof(Elf64_Chdr))));
  ByteReader reader(bytes);
  if (section.compressed) {
    const auto header = reader.read<Elf64_Chdr>();
    if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != kZstdType)
      return Error("it is compressed with neither zlib nor zstd");
    return PackedHeader{header.ch_type == kZstdType ? Packing::kZstd : Packing::kZlib, sizeof(header), header.ch_size};
  }
  const bool has_mark = std::ranges::equal(reader.take(4), std::string_view("ZLIB"));
  const std::uint64_t size = be64toh(reader.read<std::uint64_t>());
  if (!has_mark || reader.failed()) return Error("its compressed data is damaged");
  return PackedHeader{Packing::kZlib, reader.address(), size};
}

}  // namespace

Result<std::shared_ptr<SectionCopy>> SectionCopy::open(const ElfFile& file, const Section& section,
                                                       std::uint64_t& inflation_left) {
  if (section.offset > file.size() || section.size > file.size() - section.offset)
    return Error(section.name + " lies beyond the end of its file");
  std::shared_ptr<SectionCopy> copy(new SectionCopy(file, section));
  const bool is_packed = section.compressed || is_packed_the_old_way(section);
  if (const Status made = is_packed ? copy->unpack(inflation_left) : copy->reserve(section.size); !made)
    return made.error().with_context(section.name);
  if (!is_packed) copy->loaded_blocks_.resize(section.size / kBlockBytes + 1);
  return copy;
}

SectionCopy::~SectionCopy() {
  if (start_) munmap(start_, size_ + kBlockBytes);
}

Status SectionCopy::reserve(std::uint64_t size) {
  void* start =
      mmap(nullptr, size + kBlockBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return Error::from_errno(errno, "reserve " + format_bytes(size));
  // Otherwise one loaded block could take 2 MiB.
  madvise(start, size + kBlockBytes, MADV_NOHUGEPAGE);
  start_ = static_cast<std::uint8_t*>(start);
  size_ = size;
  return {};
}

Status SectionCopy::unpack(std::uint64_t& inflation_left) {
  LB_TRY(file_.check_unchanged());
  const PackedHeader header = LB_TRY(read_packed_header(file_, section_));
  if (header.inflated_bytes > inflation_left) {
    return Error("it would take the unpacked sections past the limit of " + format_bytes(kMaxInflatedBytes))
        .with_hint("unpack them with objcopy --decompress-debug-sections");
  }
  inflation_left -= header.inflated_bytes;
  LB_TRY(reserve(header.inflated_bytes));
  const Error wrong_size("it does not unpack to the size that it claims");
  std::uint64_t done = 0;
  LB_TRY(inflate_from(file_, section_.offset + header.header_bytes, section_.size - header.header_bytes, header.packing,
                      [&](Bytes piece) -> Status {
                        if (piece.size() > size_ - done) return wrong_size;
                        std::ranges::copy(piece, start_ + done);
                        done += piece.size();
                        return {};
                      }));
  return done == size_ ? Status() : wrong_size;
}

void SectionCopy::load(Bytes part) {
  if (loaded_blocks_.empty() || part.empty()) return;
  const auto offset = static_cast<std::uint64_t>(part.data() - start_);
  const std::uint64_t end = (offset + part.size() + kBlockBytes - 1) / kBlockBytes;
  for (std::uint64_t block = offset / kBlockBytes; block < end && !failure_; ++block) {
    const std::uint64_t first = block;
    while (block < end && !loaded_blocks_[block]) ++block;
    if (block == first) continue;
    if (const Status read = read_blocks(first, block); !read) failure_ = read.error();
  }
}

Status SectionCopy::read_blocks(std::uint64_t first, std::uint64_t end) {
  const std::uint64_t offset = first * kBlockBytes;
  const std::uint64_t size = std::min(end * kBlockBytes, size_) - offset;
  if (size > kMaxSectionBytes - loaded_bytes_)
    return Error("more than the limit of " + format_bytes(kMaxSectionBytes) + " is needed of " + section_.name);
  const Status read = read_at(file_.fd(), section_.offset + offset, start_ + offset, size);
  const Status unchanged = file_.check_unchanged();
  if (!read || !unchanged) {
    std::fill_n(start_ + offset, size, 0);
    return unchanged ? read : unchanged;
  }
  for (std::uint64_t block = first; block < end; ++block) loaded_blocks_[block] = true;
  loaded_bytes_ += size;
  return {};
}

void SectionCopy::trim(std::uint64_t most_bytes) {
  if (loaded_bytes_ <= most_bytes || madvise(start_, size_, MADV_DONTNEED) != 0) return;
  loaded_blocks_.assign(loaded_blocks_.size(), false);
  loaded_bytes_ = 0;
}

}  // namespace livebytes
