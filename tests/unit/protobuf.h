// Reads a gzipped protobuf message back, such as a pprof profile.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <protozero/pbf_reader.hpp>

#include "exporters/pprof/gzip.h"

namespace livebytes::test {

inline std::string gunzip(std::string packed) {
  std::string bytes(4 << 20, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = bytes.size();
  inflateInit2(&stream, MAX_WBITS + 16);
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  bytes.resize(stream.total_out);
  inflateEnd(&stream);
  return bytes;
}

// A protobuf message, by field number.
struct Message {
  explicit Message(const std::string& bytes) {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      const auto tag = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        numbers[tag].push_back(reader.get_uint64());
      } else {
        parts[tag].push_back(reader.get_string());
      }
    }
  }

  [[nodiscard]] std::uint64_t number(unsigned tag) const { return numbers.at(tag).at(0); }
  [[nodiscard]] std::vector<Message> all(unsigned tag) const {
    const auto found = parts.find(tag);
    return found == parts.end() ? std::vector<Message>()
                                : std::vector<Message>(found->second.begin(), found->second.end());
  }
  [[nodiscard]] std::vector<std::uint64_t> packed(unsigned tag) const {
    const std::string& bytes = parts.at(tag).at(0);
    const char* end = bytes.data() + bytes.size();
    std::vector<std::uint64_t> values;
    for (const char* at = bytes.data(); at != end;) values.push_back(protozero::decode_varint(&at, end));
    return values;
  }
  [[nodiscard]] Message with_id(unsigned tag, std::uint64_t id) const {
    for (const std::string& part : parts.at(tag)) {
      if (Message(part).number(1) == id) return Message(part);
    }
    throw std::out_of_range("no such id");
  }

  std::map<unsigned, std::vector<std::uint64_t>> numbers;
  std::map<unsigned, std::vector<std::string>> parts;
};

// Of a profile.
inline std::string string_at(const Message& profile, std::uint64_t index) { return profile.parts.at(6).at(index); }

}  // namespace livebytes::test
