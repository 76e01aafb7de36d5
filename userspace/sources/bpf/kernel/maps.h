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
// Returns whether the key was there.
bool look_up(int map, const void* key, void* value);

// Reads a hash map in batches, which `visit` gets as arrays of keys and values. `what` completes "read ...".
Status read_in_batches(int map, std::size_t key_size, std::size_t value_size, std::string_view what,
                       const std::function<void(const void* keys, const void* values, std::uint32_t count)>& visit);

template <typename Key, typename Value>
Status for_each_entry(int map, std::string_view what, const std::function<void(const Key&, const Value&)>& visit) {
  return read_in_batches(map, sizeof(Key), sizeof(Value), what,
                         [&](const void* keys, const void* values, std::uint32_t count) {
                           for (std::uint32_t index = 0; index < count; ++index)
                             visit(static_cast<const Key*>(keys)[index], static_cast<const Value*>(values)[index]);
                         });
}

Result<UniqueFd> create_block_tier(std::uint32_t capacity, bool lazy);
Result<UniqueFd> create_table_chunk();
// Waits for running probes to finish, which takes some milliseconds.
Status set_inner_map(int outer, std::uint32_t index, const UniqueFd& inner);

}  // namespace livebytes
