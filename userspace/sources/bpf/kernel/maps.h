// Small tools for BPF maps.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "abi/tables.h"
#include "base/error.h"
#include "base/unique_fd.h"

namespace livebytes {

Result<std::shared_ptr<void>> map_into_memory(int map, std::size_t bytes);

// An array map that is read and written as memory.
template <typename T>
Result<std::shared_ptr<T[]>> map_array(int map, std::size_t count) {
  return std::static_pointer_cast<T[]>(LB_TRY(map_into_memory(map, count * sizeof(T))));
}

// For memory that the probes change meanwhile.
template <typename T>
T load_shared(const T& value) {
  return __atomic_load_n(&value, __ATOMIC_ACQUIRE);
}

template <typename T>
void store_shared(T& place, T value) {
  __atomic_store_n(&place, value, __ATOMIC_RELEASE);
}

void push_number(int queue, std::uint32_t number);
std::optional<std::uint32_t> pop_number(int queue);

std::uint64_t memory_of_map(int map);

void delete_key(int map, std::uint64_t key);
Status for_each_last_block(int map, const std::function<void(const lb_block_key&, const lb_last_block&)>& visit);

Result<UniqueFd> create_block_tier(std::uint32_t capacity, bool lazy);
Result<UniqueFd> create_table_chunk();
// Waits for running probes to finish, which takes some milliseconds.
Status set_inner_map(int outer, std::uint32_t index, const UniqueFd& inner);

}  // namespace livebytes
