#include "elf/inflate.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace livebytes {
namespace {

constexpr std::uint64_t kPieceBytes = 128 << 10;
// Enough for what `xz -9` packs. libzstd has a like limit of its own.
constexpr std::uint64_t kMostXzMemory = 128 << 20;

struct InflateStep {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  bool at_end = false;  // of a stream, which another may follow
  bool failed = false;
};

// Each of these gives a function that takes one step.
using Inflater = std::function<InflateStep(Bytes, std::span<std::uint8_t>)>;

Inflater zlib_inflater() {
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* ended) {
    inflateEnd(ended);
    delete ended;
  });
  if (inflateInit(stream.get()) != Z_OK) return nullptr;
  return [stream](Bytes from, std::span<std::uint8_t> to) -> InflateStep {
    stream->next_in = const_cast<std::uint8_t*>(from.data());
    stream->avail_in = from.size();
    stream->next_out = to.data();
    stream->avail_out = to.size();
    const int result = inflate(stream.get(), Z_NO_FLUSH);
    return {from.size() - stream->avail_in, to.size() - stream->avail_out, result == Z_STREAM_END,
            result != Z_OK && result != Z_STREAM_END};
  };
}

Inflater zstd_inflater() {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) return nullptr;
  return [context](Bytes from, std::span<std::uint8_t> to) -> InflateStep {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{to.data(), to.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context.get(), &out, &in);
    return {in.pos, out.pos, result == 0, ZSTD_isError(result) != 0};
  };
}

Inflater xz_inflater() {
  const std::shared_ptr<lzma_stream> stream(new lzma_stream{}, [](lzma_stream* ended) {
    lzma_end(ended);
    delete ended;
  });
  if (lzma_stream_decoder(stream.get(), kMostXzMemory, 0) != LZMA_OK) return nullptr;
  return [stream](Bytes from, std::span<std::uint8_t> to) -> InflateStep {
    stream->next_in = from.data();
    stream->avail_in = from.size();
    stream->next_out = to.data();
    stream->avail_out = to.size();
    const lzma_ret result = lzma_code(stream.get(), LZMA_RUN);
    return {from.size() - stream->avail_in, to.size() - stream->avail_out, result == LZMA_STREAM_END,
            result != LZMA_OK && result != LZMA_STREAM_END};
  };
}

}  // namespace

Status inflate_from(const ElfFile& file, std::uint64_t offset, std::uint64_t size, Packing packing,
                    const std::function<Status(Bytes)>& take) {
  const Inflater inflater =
      packing == Packing::kZlib ? zlib_inflater() : (packing == Packing::kZstd ? zstd_inflater() : xz_inflater());
  if (!inflater) return Error("there is no memory to unpack it");
  std::vector<std::uint8_t> input;
  std::vector<std::uint8_t> output(kPieceBytes);
  for (Bytes waiting;;) {
    if (waiting.empty() && size != 0) {
      waiting = input = LB_TRY(file.read(offset, std::min(size, kPieceBytes)));
      offset += input.size();
      size -= input.size();
    }
    const InflateStep step = inflater(waiting, output);
    if (step.failed || (step.consumed == 0 && step.produced == 0 && !step.at_end))
      return Error("its compressed data is damaged");
    waiting = waiting.subspan(step.consumed);
    LB_TRY(take(Bytes(output).first(step.produced)));
    // lld packs a large section as several zstd frames.
    if (step.at_end && (packing != Packing::kZstd || (waiting.empty() && size == 0))) return {};
  }
}

}  // namespace livebytes
