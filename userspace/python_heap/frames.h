// Reads the variables of Python frames: those that threads are running, and those of generators and coroutines.
#pragma once

#include "python_heap/object_reader.h"

namespace livebytes {

struct FrameSlots {
  std::uint64_t code = 0;
  std::vector<std::uint64_t> values;  // of its variables, then those of its stack that are in use
  bool is_users = false;              // set only for a running frame
};

class FrameReader {
 public:
  explicit FrameReader(ObjectReader& reader) : reader_(reader) {}

  // Each thread's, outermost first. `runtime` is the address of _PyRuntime.
  std::vector<FrameSlots> running(std::uint64_t runtime);

  // Where the slots begin in an object, if it has a generator's frame.
  [[nodiscard]] std::optional<std::uint64_t> offset_of_slots(const PythonType& type, Words object) const;
  // For such an object, with all its words.
  FrameSlots suspended(std::uint64_t address, Words object);

  // The str objects that name a code object's variables, with those of its closure last.
  const std::vector<std::uint64_t>& variables_of(std::uint64_t code);
  bool is_users(std::uint64_t code);
  // Like `fetch.<locals>.body`. Empty if the slot is no variable.
  std::string name_of(std::uint64_t code, std::size_t slot);

 private:
  void add_thread(std::uint64_t state, std::vector<FrameSlots>& frames);

  ObjectReader& reader_;
  std::unordered_map<std::uint64_t, bool> is_users_;  // by code
  std::unordered_map<std::uint64_t, std::vector<std::uint64_t>> variables_;
};

}  // namespace livebytes
