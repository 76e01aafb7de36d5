#include "symbols/thread_walker.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

namespace livebytes {

struct WalkerCallbacks {
  static constexpr pid_t kOnlyThread = 1;
  static constexpr std::size_t kMostFrames = 512;

  // The files are all given, and libdw's own search would also ask servers.
  static int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
                                char**) {
    return -1;
  }

  static pid_t next_thread(Dwfl* /*session*/, void* walker, void** thread) {
    return std::exchange(*thread, walker) == nullptr ? kOnlyThread : 0;
  }

  static bool read_word(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* walker) {
    // On arm64, the top of a return address may be its signature.
    constexpr std::uint64_t kAddressMask = (1ULL << 48) - 1;
    const auto value = static_cast<ThreadWalker*>(walker)->read_(address);
    *word = value.value_or(0) & kAddressMask;
    return value.has_value();
  }

  static bool set_registers(Dwfl_Thread* thread, void* argument) {
    const auto* walker = static_cast<ThreadWalker*>(argument);
    dwfl_thread_state_register_pc(thread, walker->pc_);
    return dwfl_thread_state_registers(thread, 0, walker->registers_.size(), walker->registers_.data());
  }

  static int take_frame(Dwfl_Frame* frame, void* argument) {
    std::vector<std::uint64_t>& addresses = static_cast<ThreadWalker::Walk*>(argument)->addresses;
    Dwarf_Addr pc = 0;
    bool is_interrupted = false;
    if (addresses.size() == kMostFrames || !dwfl_frame_pc(frame, &pc, &is_interrupted)) return DWARF_CB_ABORT;
    addresses.push_back(is_interrupted ? pc : pc - 1);
    return DWARF_CB_OK;
  }

  static constexpr Dwfl_Callbacks kForFiles{.find_debuginfo = find_no_debug_file};
  static constexpr Dwfl_Thread_Callbacks kForThreads{
      .next_thread = next_thread, .memory_read = read_word, .set_initial_registers = set_registers};
};

ThreadWalker::ThreadWalker(std::span<const File> files, WordReader read)
    : read_(std::move(read)), session_(dwfl_begin(&WalkerCallbacks::kForFiles)) {
  if (session_ == nullptr) return;
  for (const auto& [file, bias] : files) {
    const int own = fcntl(file->fd(), F_DUPFD_CLOEXEC, 0);
    // libdw keeps the descriptor only if it takes the file.
    const std::string name = std::to_string(bias);
    if (own >= 0 && !dwfl_report_elf(session_, name.c_str(), name.c_str(), own, bias, true)) close(own);
  }
  is_attached_ =
      dwfl_report_end(session_, nullptr, nullptr) == 0 &&
      dwfl_attach_state(session_, nullptr, WalkerCallbacks::kOnlyThread, &WalkerCallbacks::kForThreads, this);
}

ThreadWalker::~ThreadWalker() { dwfl_end(session_); }

ThreadWalker::Walk ThreadWalker::walk(std::span<const std::uint64_t> registers, std::uint64_t pc) {
  registers_ = registers;
  pc_ = pc;
  Walk found;
  found.complete =
      is_attached_ && !registers.empty() &&
      dwfl_getthread_frames(session_, WalkerCallbacks::kOnlyThread, WalkerCallbacks::take_frame, &found) == 0;
  if (found.addresses.empty()) found.addresses.push_back(pc);
  return found;
}

}  // namespace livebytes
