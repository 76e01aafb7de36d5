#include "heaps/glibc_chunks.h"

namespace livebytes::glibc {

ChunkWalker::Header ChunkWalker::header_at(std::uint64_t chunk) {
  const Words words = memory_.words_from(chunk);
  return words.empty() ? Header() : Header{words[0], words[1]};
}

// The same, but it keeps the window.
ChunkWalker::Header ChunkWalker::glance_at(std::uint64_t chunk) {
  if (const Words words = memory_.in_window(chunk); !words.empty()) return {words[0], words[1]};
  const auto words = --glances_left_ >= 0 ? memory_.read<2>(chunk) : std::nullopt;
  return words ? Header{(*words)[0], (*words)[1]} : Header();
}

// Freed memory is full of the headers of former top chunks, so the arena must agree.
bool ChunkWalker::is_top(std::uint64_t chunk, std::uint64_t end) {
  if (end % kPageBytes != 0 || end <= chunk || end - chunk > arena_->system_bytes + (1 << 30)) return false;
  if (run_.contains(arena_->top) && chunk >= arena_->top && end >= run_.end) return true;
  // It has moved since the arena was read, if at all.
  const auto top = --glances_left_ >= 0 ? memory_.read<1>(arena_->address + layout_.top) : std::nullopt;
  return top && top->front() == chunk;
}

ChunkWalker::Shape ChunkWalker::shape_of(std::uint64_t chunk, Header header) {
  const std::uint64_t size = size_in(header.word);
  const std::uint64_t room = run_.end - chunk;
  if (size % kHeaderBytes != 0 || (header.word & kIsMapped) || (arena_->is_main && (header.word & kNotMain)))
    return Shape::kBad;
  // A run that the arena has left ends in two bare headers.
  if (size < kLeastChunk) {
    const bool is_fence =
        arena_->is_main ? size == kHeaderBytes && -chunk % kPageBytes <= 3 * kHeaderBytes : room == size + kHeaderBytes;
    return is_fence ? Shape::kFence : Shape::kBad;
  }
  // The heap may have grown or shrunk since its end was read.
  const bool may_be_top = size >= room || (size >= kPageBytes && (chunk + size) % kPageBytes == 0);
  if (may_be_top && is_top(chunk, chunk + size)) return Shape::kTop;
  if (size < room) return Shape::kChunk;
  return chunk >= arena_->top && run_.contains(arena_->top) && size < (1 << 30) && chunk != arena_->top ? Shape::kTop
                                                                                                        : Shape::kBad;
}

void ChunkWalker::add_in_use(std::uint64_t chunk, std::uint64_t size, bool is_cached) {
  heap_.in_use_bytes += size;
  if (is_cached) {
    heap_.cached_bytes += size;
  } else {
    sink_.add(chunk + kHeaderBytes, usable_size(size));
  }
}

void ChunkWalker::note_bad_header(std::uint64_t chunk) {
  if (memory_.state_of(chunk) == PageState::kSwapped) return;
  heap_.note({.kind = chunk == arena_->top ? Damage::Kind::kTopHeader : Damage::Kind::kHeader,
              .address = chunk + kHeaderBytes,
              .is_locked = arena_->is_locked});
}

// Returns where the chunks stopped making sense, or the run's end.
std::uint64_t ChunkWalker::walk_from(std::uint64_t chunk) {
  Header header = header_at(chunk);
  Shape shape = shape_of(chunk, header);
  while (shape == Shape::kChunk) {
    const std::uint64_t size = size_in(header.word);
    const bool is_cached = lists_.notice(chunk, size, memory_.in_window(chunk + kHeaderBytes));
    const std::uint64_t next = chunk + size;
    header = header_at(next);
    shape = shape_of(next, header);
    const bool is_free = (header.word & kPreviousInUse) == 0;
    if (is_free && header.size_before != size) shape = Shape::kBad;
    // What was left of a top chunk, when that was too little to free.
    const bool is_scrap = shape == Shape::kFence && size_in(header.word) == 0 && size <= kLeastChunk + kHeaderBytes;
    if (is_free && shape != Shape::kBad) {
      heap_.count_free(memory_, {chunk, next});
    } else if (!is_scrap) {
      add_in_use(chunk, size, is_cached);
    }
    chunk = next;
  }
  if (shape == Shape::kBad) note_bad_header(chunk);
  if (shape == Shape::kTop) heap_.count_free(memory_, {chunk, run_.end});
  if (shape == Shape::kTop || (shape == Shape::kFence && (!arena_->is_main || arena_->is_scattered))) return run_.end;
  return chunk;
}

bool ChunkWalker::begins_a_run(std::uint64_t chunk, Header header) {
  constexpr int kConvincing = 8;
  for (int count = 0; count < kConvincing; ++count) {
    const Shape shape = shape_of(chunk, header);
    if (shape != Shape::kChunk) return shape == Shape::kTop || (shape == Shape::kFence && count > 1);
    const std::uint64_t size = size_in(header.word);
    const bool is_marked = (header.word & kNotMain) != 0;
    header = glance_at(chunk += size);
    // A free chunk's size is written twice. One in use is marked with its kind of arena.
    if ((header.word & kPreviousInUse) ? is_marked == arena_->is_main : header.size_before != size) return false;
  }
  return true;
}

std::uint64_t ChunkWalker::next_run_from(std::uint64_t chunk) {
  // The window may be older than what made the walk stumble.
  memory_.forget_window();
  while (glances_left_ > 0 && (chunk = memory_.next_in_memory({chunk, run_.end})) < run_.end) {
    if (begins_a_run(chunk, header_at(chunk))) return chunk;
    chunk += kHeaderBytes;
  }
  return run_.end;
}

void ChunkWalker::walk(const Arena& arena, AddressRange run) {
  arena_ = &arena;
  run_ = run;
  for (std::uint64_t chunk = run.start; chunk < run.end;) {
    const std::uint64_t stop = walk_from(chunk);
    heap_.territory.add({chunk, stop});
    if (stop == run.end) return;
    // Past a fence lies what the program took with sbrk itself.
    const bool is_foreign = shape_of(stop, header_at(stop)) == Shape::kFence;
    --glances_left_;
    chunk = next_run_from(stop + kHeaderBytes);
    if (!is_foreign) heap_.skipped_bytes += memory_.bytes_in_memory({stop, chunk});
  }
}

std::optional<AddressRange> ChunkWalker::run_at(const Arena& arena, std::uint64_t start, std::uint64_t limit) {
  arena_ = &arena;
  run_ = {start, limit};
  Header header = header_at(start);
  if (header.size_before != 0 || (header.word & 7) != kPreviousInUse || !begins_a_run(start, header))
    return std::nullopt;
  for (std::uint64_t chunk = start;; header = header_at(chunk += size_in(header.word))) {
    const Shape shape = shape_of(chunk, header);
    if (shape == Shape::kChunk) continue;
    const std::uint64_t end = shape == Shape::kTop ? chunk + size_in(header.word) : round_up(chunk + 1, kPageBytes);
    return AddressRange{start, std::min(end, limit)};
  }
}

}  // namespace livebytes::glibc
