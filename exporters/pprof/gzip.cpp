#include "exporters/pprof/gzip.h"

#include <array>
#include <new>

namespace livebytes {

GzipWriter::GzipWriter(ByteSink sink) : sink_(std::move(sink)) {
  constexpr int kGzipFraming = 16;
  constexpr int kMemoryLevel = 8;
  // With these arguments it can only fail for lack of memory.
  if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipFraming, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
}

GzipWriter::~GzipWriter() { deflateEnd(&stream_); }

void GzipWriter::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_.avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 16 << 10> buffer;
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = buffer.size();
    deflate(&stream_, flush);
    sink_({buffer.data(), buffer.size() - stream_.avail_out});
  } while (stream_.avail_out == 0);
}

}  // namespace livebytes
