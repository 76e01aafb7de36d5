#include "sources/bpf/kernel/code_store.h"

#include <bpf/bpf.h>
#include <endian.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "sources/bpf/kernel/maps.h"

namespace livebytes {

std::vector<lb_code_key> prefixes_of(std::uint32_t slot, std::uint64_t start, std::uint64_t end) {
  constexpr std::uint32_t kKeyBits = 96;
  std::vector<lb_code_key> keys;
  while (start < end) {
    const auto free_bits = std::min<std::uint32_t>(std::countr_zero(start), std::bit_width(end - start) - 1);
    keys.push_back({kKeyBits - free_bits, htobe32(slot), htobe64(start)});
    start += 1ULL << free_bits;
  }
  return keys;
}

Result<std::shared_ptr<const StoredUnwindTable>> CodeStore::store(const UnwindTable& table) {
  if (table.words.empty()) return std::make_shared<const StoredUnwindTable>();
  if (!kernel_rules_) kernel_rules_ = LB_TRY(map_array<lb_rule>(programs_.map("rules"), LB_MAX_RULES));
  std::vector<std::uint16_t> numbers;
  for (const lb_rule& rule : table.rules) {
    numbers.push_back(rules_.number_of(rule));
    kernel_rules_[numbers.back()] = rules_.rules()[numbers.back()];
  }

  const auto count = static_cast<std::uint32_t>(table.words.size());
  const std::uint32_t start = LB_TRY(reserve(count));
  for (std::uint32_t index = 0; index < count; ++index) {
    std::uint32_t word = table.words[index];
    if (index > table.page_count) word = (word & 0xffff0000) | numbers[word & 0xffff];
    chunks_[(start + index) / LB_CHUNK_WORDS].words[(start + index) % LB_CHUNK_WORDS] = word;
  }
  return std::shared_ptr<const StoredUnwindTable>(
      new StoredUnwindTable{start, count, table.first_page, table.page_count}, [this](const StoredUnwindTable* stored) {
        release(stored->start, stored->words);
        delete stored;
      });
}

Result<std::uint32_t> CodeStore::reserve(std::uint32_t words) {
  while (true) {
    for (const auto& run : free_runs_) {
      const auto [start, length] = run;
      if (length < words) continue;
      free_runs_.erase(start);
      if (length > words) free_runs_.emplace(start + words, length - words);
      return start;
    }
    const auto index = static_cast<std::uint32_t>(chunks_.size());
    if (index == LB_MAX_CHUNKS) return Error("the space for unwind tables is full");
    Chunk chunk{.map = LB_TRY(create_table_chunk())};
    chunk.words = LB_TRY(map_array<std::uint32_t>(chunk.map.get(), LB_CHUNK_WORDS));
    LB_TRY(set_inner_map(programs_.map("table_chunks"), index, chunk.map));
    chunks_.push_back(std::move(chunk));
    release(index * LB_CHUNK_WORDS, LB_CHUNK_WORDS);
  }
}

void CodeStore::release(std::uint32_t start, std::uint32_t words) {
  if (const auto after = free_runs_.extract(start + words)) words += after.mapped();
  auto before = free_runs_.lower_bound(start);
  before = before == free_runs_.begin() ? free_runs_.end() : std::prev(before);
  if (before != free_runs_.end() && before->first + before->second == start) {
    before->second += words;
  } else {
    free_runs_.emplace(start, words);
  }
}

Status CodeStore::add_range(std::uint32_t slot, std::uint64_t start, std::uint64_t end, const lb_code& code) {
  const int map = programs_.map("code_ranges");
  for (const lb_code_key& key : prefixes_of(slot, start, end)) {
    if (bpf_map_update_elem(map, &key, &code, BPF_ANY) != 0) return Error::from_errno(errno, "record a range of code");
  }
  return {};
}

void CodeStore::remove_range(std::uint32_t slot, std::uint64_t start, std::uint64_t end) {
  const int map = programs_.map("code_ranges");
  for (const lb_code_key& key : prefixes_of(slot, start, end)) bpf_map_delete_elem(map, &key);
}

}  // namespace livebytes
