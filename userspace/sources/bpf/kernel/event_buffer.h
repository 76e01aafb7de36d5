// Receives the kernel's events, in the order in which they happened.
#pragma once

#include <functional>
#include <memory>

#include "base/byte_reader.h"
#include "sources/bpf/kernel/programs.h"

struct ring_buffer;

namespace livebytes {

class EventBuffer {
 public:
  explicit EventBuffer(const Programs& programs) : programs_(programs) {}
  EventBuffer(const EventBuffer&) = delete;
  EventBuffer& operator=(const EventBuffer&) = delete;
  ~EventBuffer();
  Status open();

  // Readable when an event cannot wait.
  [[nodiscard]] int fd() const;
  // Hands over at least every event that was sent before the call.
  void drain(const std::function<void(Bytes)>& receive);

 private:
  static int deliver(void* self, void* event, std::size_t size);

  const Programs& programs_;
  ring_buffer* ring_ = nullptr;
  const std::function<void(Bytes)>* receive_ = nullptr;
  std::size_t drained_bytes_ = 0;
};

}  // namespace livebytes
