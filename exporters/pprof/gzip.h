// Compresses a stream of bytes into the gzip format.
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <string_view>

#include "base/output_file.h"

namespace livebytes {

class GzipWriter {
 public:
  explicit GzipWriter(ByteSink sink);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter();

  // Takes less than 4 GiB at a time.
  void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
  void finish() { compress({}, Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush);

  ByteSink sink_;
  z_stream stream_{};
};

}  // namespace livebytes
