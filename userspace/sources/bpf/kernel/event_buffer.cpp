#include "sources/bpf/kernel/event_buffer.h"

#include <bpf/libbpf.h>

#include <cerrno>

#include "abi/events.h"

namespace livebytes {

EventBuffer::~EventBuffer() { ring_buffer__free(ring_); }

Status EventBuffer::open() {
  ring_ = ring_buffer__new(programs_.map("events"), deliver, this, nullptr);
  return ring_ ? Status() : Error::from_errno(errno, "open the event buffer");
}

int EventBuffer::fd() const { return ring_buffer__epoll_fd(ring_); }

void EventBuffer::drain(const std::function<void(Bytes)>& receive) {
  receive_ = &receive;
  drained_bytes_ = 0;
  ring_buffer__consume(ring_);
}

int EventBuffer::deliver(void* self, void* event, std::size_t size) {
  auto* buffer = static_cast<EventBuffer*>(self);
  (*buffer->receive_)(Bytes(static_cast<const std::uint8_t*>(event), size));
  // Busy targets could otherwise keep the caller here for ever.
  buffer->drained_bytes_ += size;
  return buffer->drained_bytes_ > LB_EVENT_BUFFER_BYTES ? -EAGAIN : 0;
}

}  // namespace livebytes
