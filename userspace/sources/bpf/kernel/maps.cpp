#include "sources/bpf/kernel/maps.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include <cerrno>
#include <vector>

#include "abi/tables.h"
#include "abi/unwind.h"
#include "base/files.h"
#include "base/numbers.h"

namespace livebytes {
namespace {

Result<UniqueFd> create_map(bpf_map_type type, const char* name, std::uint32_t key_size, std::uint32_t value_size,
                            std::uint32_t entries, std::uint32_t flags) {
  const bpf_map_create_opts options{.sz = sizeof(options), .map_flags = flags};
  UniqueFd map(bpf_map_create(type, name, key_size, value_size, entries, &options));
  if (!map) return Error::from_errno(errno, std::string("create the BPF map ") + name);
  return map;
}

}  // namespace

Result<std::shared_ptr<void>> map_into_memory(int map, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
  if (memory == MAP_FAILED) return Error::from_errno(errno, "map a BPF array into memory");
  return std::shared_ptr<void>(memory, [bytes](void* start) { munmap(start, bytes); });
}

void push_number(int queue, std::uint32_t number) { bpf_map_update_elem(queue, nullptr, &number, BPF_ANY); }

std::optional<std::uint32_t> pop_number(int queue) {
  std::uint32_t number = 0;
  return bpf_map_lookup_and_delete_elem(queue, nullptr, &number) == 0 ? std::optional(number) : std::nullopt;
}

Result<UniqueFd> create_block_tier(std::uint32_t capacity, bool lazy) {
  return create_map(BPF_MAP_TYPE_HASH, "blocks", sizeof(lb_block_key), sizeof(lb_block), capacity,
                    lazy ? BPF_F_NO_PREALLOC : 0);
}

Result<UniqueFd> create_table_chunk() {
  return create_map(BPF_MAP_TYPE_ARRAY, "table_chunk", sizeof(__u32), LB_BLOCK_WORDS * sizeof(__u32), LB_CHUNK_BLOCKS,
                    BPF_F_MMAPABLE);
}

Status set_inner_map(int outer, std::uint32_t index, const UniqueFd& inner) {
  const int fd = inner.get();
  if (bpf_map_update_elem(outer, &index, &fd, BPF_ANY) != 0) return Error::from_errno(errno, "extend a BPF table");
  return {};
}

std::uint64_t memory_of_map(int map) {
  const auto text = read_file("/proc/self/fdinfo/" + std::to_string(map), 4096);
  for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();) {
    std::string_view line = take_field(rest, '\n');
    if (take_field(line, '\t') == "memlock:") return parse_number<std::uint64_t>(line).value_or(0);
  }
  return 0;
}

void delete_key(int map, std::uint64_t key) { bpf_map_delete_elem(map, &key); }

bool look_up(int map, const void* key, void* value) { return bpf_map_lookup_elem(map, key, value) == 0; }

Status read_in_batches(int map, std::size_t key_size, std::size_t value_size, std::string_view what,
                       const std::function<void(const void* keys, const void* values, std::uint32_t count)>& visit) {
  constexpr std::uint32_t kBatch = 4096;
  std::vector<std::uint64_t> keys(kBatch * key_size / sizeof(std::uint64_t));
  std::vector<std::uint64_t> values(kBatch * value_size / sizeof(std::uint64_t));
  std::uint64_t bucket = 0;
  for (int error = 0; error == 0;) {
    std::uint32_t count = kBatch;
    error = bpf_map_lookup_batch(map, &bucket, &bucket, keys.data(), values.data(), &count, nullptr);
    if (error != 0 && error != -ENOENT) return Error::from_errno(-error, "read " + std::string(what));
    visit(keys.data(), values.data(), count);
  }
  return {};
}

}  // namespace livebytes
