#include "process/core_notes.h"

#include <csignal>

namespace livebytes {
namespace {

std::vector<std::uint64_t> words_in(ByteReader reader) {
  constexpr std::size_t kMostWords = 128;
  std::vector<std::uint64_t> words;
  while (reader.rest().size() >= sizeof(words[0]) && words.size() < kMostWords)
    words.push_back(reader.read<std::uint64_t>());
  return words;
}

ByteReader from_offset(Bytes note, std::size_t offset) {
  ByteReader reader(note);
  reader.take(offset);
  return reader;
}

// An elf_prstatus.
void add_thread(Bytes note, Cpu cpu, CoreNotes& notes) {
  constexpr std::size_t kSignal = 12, kPid = 32, kRegisters = 112, kCallNumber = 15;
  const int signal = from_offset(note, kSignal).read<std::int16_t>();
  // A debugger's core names the signal with which it stopped the process.
  if (notes.threads.empty() && signal > 0 && signal < NSIG && signal != SIGSTOP && signal != SIGINT)
    notes.signal = signal;
  ThreadState& thread = notes.threads.emplace_back(ThreadState{.tid = from_offset(note, kPid).read<std::int32_t>()});
  const std::vector<std::uint64_t> words = words_in(from_offset(note, kRegisters));
  thread.set_registers(cpu, words);
  thread.is_waiting =
      cpu == Cpu::kX86 && words.size() > kCallNumber && static_cast<std::int64_t>(words[kCallNumber]) >= 0;
}

// An elf_prpsinfo.
void add_identity(Bytes note, CoreNotes& notes) {
  constexpr std::size_t kPid = 24, kName = 40, kNameBytes = 16;
  notes.pid = from_offset(note, kPid).read<std::int32_t>();
  notes.comm = from_offset(note, kName).take_reader(kNameBytes).c_string();
}

// A count and a page size, then the addresses and the page of each mapping, then their paths.
void add_files(Bytes note, CoreNotes& notes) {
  constexpr std::uint64_t kEntryBytes = 24;
  ByteReader paths(note);
  const auto count = paths.read<std::uint64_t>();
  const auto page = paths.read<std::uint64_t>();
  ByteReader entries = paths.take_reader(std::min<std::uint64_t>(count, note.size()) * kEntryBytes);
  while (!entries.done() && !paths.done()) {
    Mapping file{.start = entries.read<std::uint64_t>(), .end = entries.read<std::uint64_t>()};
    file.offset = entries.read<std::uint64_t>() * page;
    file.path = without_deleted_mark(paths.c_string());
    notes.files.push_back(std::move(file));
  }
}

// The kernel puts the program's name at the top of the first stack.
void add_auxiliary_vector(Bytes note, CoreNotes& notes) {
  for (ByteReader reader(note); !reader.done();) {
    const auto entry = reader.read<Elf64_auxv_t>();
    if (entry.a_type == AT_EXECFN) notes.in_first_stack = entry.a_un.a_val;
    if (entry.a_type == AT_SYSINFO_EHDR) notes.vdso = entry.a_un.a_val;
  }
}

}  // namespace

void CoreNotes::add(Bytes notes, Cpu cpu) {
  constexpr std::size_t kMostThreads = 1 << 16;
  for (ByteReader reader(notes); !reader.done();) {
    const auto header = reader.read<Elf64_Nhdr>();
    const std::string_view owner = reader.take_reader((header.n_namesz + 3ULL) & ~3ULL).c_string();
    const Bytes padded = reader.take((header.n_descsz + 3ULL) & ~3ULL);
    if (reader.failed()) return;
    if (owner == "GDB" && signal == SIGTRAP) signal.reset();
    if (owner != "CORE" && owner != "LINUX") continue;
    const Bytes note = padded.first(header.n_descsz);
    if (header.n_type == NT_PRSTATUS && threads.size() < kMostThreads) add_thread(note, cpu, *this);
    if (header.n_type == NT_PRPSINFO) add_identity(note, *this);
    if (header.n_type == NT_FILE) add_files(note, *this);
    if (header.n_type == NT_AUXV) add_auxiliary_vector(note, *this);
    if (threads.empty()) continue;
    if (header.n_type == NT_PRFPREG) threads.back().vector_registers = words_in(ByteReader(note));
    if (header.n_type == NT_ARM_TLS) threads.back().thread_pointer = ByteReader(note).read<std::uint64_t>();
  }
}

}  // namespace livebytes
