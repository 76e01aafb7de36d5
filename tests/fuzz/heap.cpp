// A census of a captured core after some damage. The input picks the core, where it is cut, and the words to change.
#include "tests/fuzz/captured_heaps.h"
#include "tests/fuzz/targets.h"

namespace livebytes::fuzz {
namespace {

// Random bytes would hardly ever be an address or a size that gets past the first check.
void damage_words(ByteReader& input, CapturedHeap& heap) {
  std::vector<std::uint64_t*> words;
  for (auto& [offset, page] : heap.pages) {
    for (std::uint64_t& word : page) {
      if (word != 0) words.push_back(&word);
    }
  }
  while (!input.done()) {
    std::uint64_t& word = *words[input.read<std::uint32_t>() % words.size()];
    const auto value = input.read<std::uint32_t>();
    const std::array<std::uint64_t, 6> changes{0,
                                               value,
                                               word ^ std::uint64_t{1} << value % 64,
                                               word + static_cast<std::int8_t>(value) * 16LL,
                                               *words[value % words.size()],
                                               value * 0x9e3779b97f4a7c15};
    word = changes.at(input.read<std::uint8_t>() % changes.size());
  }
}

}  // namespace

void heap(Bytes input) {
  ByteReader reader(input);
  CapturedHeap captured = captured_heaps().at(reader.read<std::uint8_t>() % captured_heaps().size());
  const auto cut = reader.read<std::uint16_t>();
  if (cut % 8 == 7) captured.file_bytes = captured.file_bytes * cut / UINT16_MAX;
  damage_words(reader, captured);
  const auto core = captured.open();
  CensusProgress progress;
  const CensusOptions options{.most_bytes = cut % 8 == 6 ? 1U : 64U << 20};
  const Result<Census> census = core ? take_census_of_core(**core, options, progress) : core.error();
  if (!census) return;
  for (const Stack& row : census->rows)
    require(row.live_count != 0 && !row.frames->empty(), "a row has blocks and a name");
}

}  // namespace livebytes::fuzz
