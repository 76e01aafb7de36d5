// Decoding CPython's objects, and following device memory behind handles.
#include <gtest/gtest.h>

#include <random>

#include "abi/probe.h"
#include "python/code_object.h"
#include "sources/bpf/count/handles.h"

namespace livebytes::test {
namespace {

struct LineTable {
  int minor;
  std::vector<std::uint8_t> table;
  std::vector<std::uint32_t> lines;  // of each two bytes of code
};

// Each version's own co_lnotab or co_linetable, and its own reading of it, for this source:
// "def f(a):\n    for b in a:\n" + "\n" * 200 + "        a = (b,\n             -a)\n    return a\n"
std::vector<LineTable> line_tables() {
  return {
      {7, {0, 1, 10, 127, 0, 74, 2, 1, 12, 1}, {2, 2, 2, 2, 2, 203, 204, 204, 204, 204, 204, 204, 205, 205}},
      {9, {0, 1, 8, 127, 0, 74, 2, 1, 4, 255, 6, 2}, {2, 2, 2, 2, 203, 204, 204, 203, 203, 203, 205, 205}},
      {10, {8, 1, 0, 127, 2, 74, 4, 1, 6, 255, 4, 2}, {2, 2, 2, 2, 203, 204, 204, 203, 203, 203, 205, 205}},
      {11,
       {128, 0,  216, 13,  14, 240, 0,   74, 3,   5, 17, 240, 0,  74,  3, 5,   17, 136, 1,  240, 82,  6,
        0,   14, 15,  216, 14, 15,  136, 82, 240, 3, 1,  13,  17, 136, 1, 136, 1,  224, 11, 12,  128, 72},
       {1, 2, 2, 2, 2, 203, 204, 204, 203, 203, 203, 205, 205}},
      {12,
       {128, 0,   216, 13, 14, 242, 0,   74, 3,   5,  17, 136, 1, 240, 82, 6,   0,  14, 15, 216, 14, 15,  136,
        82,  240, 3,   1,  13, 17,  137, 1,  240, 83, 6,  74,  3, 5,   17, 240, 86, 6,  0,  12,  13, 128, 72},
       {1, 2, 2, 2, 2, 2, 203, 204, 204, 203, 203, 203, 2, 205, 205}},
      {14,
       {128, 0,  219, 13,  14, 136, 1,  240, 82, 6,  0,  14,  15, 216, 14, 15, 136, 82,  240, 3,
        1,   13, 17,  138, 1,  241, 83, 6,   0,  14, 15, 240, 86, 6,   0,  12, 13,  128, 72},
       {1, 2, 2, 2, 2, 2, 203, 204, 204, 203, 203, 203, 203, 2, 2, 205, 205}},
  };
}

TEST(PythonCode, LinesAreThoseThatTheInterpreterGives) {
  for (const auto& [minor, table, lines] : line_tables()) {
    const CodeObject code{.first_line = 1, .line_table = table};
    std::vector<std::uint32_t> found(lines.size());
    for (std::uint32_t i = 0; i < lines.size(); ++i) found[i] = line_at(code, minor == 10 ? i : 2 * i, minor);
    EXPECT_EQ(found, lines) << "3." << minor;
  }
}

TEST(PythonCode, RandomBytesDecodeToNoMoreThanTheyHold) {
  std::mt19937 random(5);
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::uint8_t> bytes(random() % 100);
    for (std::uint8_t& byte : bytes) byte = random();
    const Interpreter interpreter{.minor = 7 + round % 9,
                                  .layout = {.object_length = 16, .text_state = 32, .text_data = 40, .bytes_data = 32}};
    EXPECT_LE(decode_text(bytes, interpreter).size(), 2 * bytes.size());
    EXPECT_LE(decode_bytes(bytes, interpreter).size(), bytes.size());
    // No table this short reaches so far, and the oldest kind then keeps its last line.
    const std::uint32_t line = line_at({.first_line = 1, .line_table = bytes}, 1 << 20, interpreter.minor);
    EXPECT_LE(line, interpreter.minor < 10 ? 1 + 127 * bytes.size() : 0);
  }
}

TEST(PythonCode, NamesAreQualifiedFromSourceThatStillDefinesThem) {
  constexpr std::string_view kSource =
      "class A:\n  def f(\n    self,\n  ):\n    @wraps\n    async def g(): pass\ndef h(): pass\n";
  EXPECT_EQ(qualify_name("f", 2, kSource), "A.f");
  EXPECT_EQ(qualify_name("g", 5, kSource), "A.f.<locals>.g");
  EXPECT_EQ(qualify_name("h", 7, kSource), "h");
  EXPECT_EQ(qualify_name("moved", 2, kSource), "moved");
}

TEST(Handles, MemoryLivesUntilItsHandleAndEveryMappingAreGone) {
  Handles handles;
  handles.apply({.operation = LB_OP_CREATE, .site = 3, .handle = 1, .size = 100});
  handles.apply({.operation = LB_OP_MAP, .handle = 1, .address = 1000, .size = 100});
  handles.apply({.operation = LB_OP_MAP, .handle = 1, .address = 2000, .size = 100});
  handles.apply({.operation = LB_OP_DESTROY, .handle = 1});
  handles.apply({.operation = LB_OP_UNMAP, .address = 1000, .size = 100});
  EXPECT_EQ(handles.counters(3).freed_bytes, 0U);
  handles.apply({.operation = LB_OP_UNMAP, .address = 2000});
  EXPECT_EQ(handles.counters(3).freed_bytes, 100U);
  EXPECT_TRUE(handles.live().empty());
}

TEST(Handles, OneCallUnmapsSeveralAndUnknownHandlesAreIgnored) {
  Handles handles;
  for (const std::uint64_t handle : {1, 2, 3}) {
    handles.apply({.operation = LB_OP_CREATE, .site = 3, .handle = handle, .size = 100});
    handles.apply({.operation = LB_OP_MAP, .handle = handle, .address = 100 * handle, .size = 100});
    handles.apply({.operation = LB_OP_DESTROY, .handle = handle});
  }
  handles.apply({.operation = LB_OP_DESTROY, .handle = 9});
  handles.apply({.operation = LB_OP_UNMAP, .address = 100, .size = 200});
  EXPECT_EQ(handles.counters(3).freed_bytes, 200U);
  EXPECT_EQ(handles.live().size(), 1U);
}

}  // namespace
}  // namespace livebytes::test
