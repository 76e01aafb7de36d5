// The CPython of one process: tells the probes how to read it, and gathers the code objects that they copy.
#pragma once

#include <unordered_map>

#include "python/code_object.h"
#include "sources/bpf/follow/code_map.h"

namespace livebytes {

// By the name of its program, and so not one that embeds it.
bool is_python_itself(int tid);

class PythonReader {
 public:
  PythonReader(std::shared_ptr<const Interpreter> interpreter, int tid);

  // `code` is where the interpreter is mapped.
  [[nodiscard]] lb_python for_kernel(const CodeMap::Added& code, ProcessId process) const;

  // Whether the python view is fed by the heap's probes, as under PYTHONMALLOC=malloc.
  [[nodiscard]] bool uses_malloc() const { return uses_malloc_; }

  // Takes one part of a code object, and returns the object with its last part.
  std::optional<CodeObject> add_part(const lb_code_event& event, Bytes object, int tid);

 private:
  const std::string& source_of(const std::string& file, int tid);

  std::shared_ptr<const Interpreter> interpreter_;
  bool uses_malloc_;
  std::unordered_map<std::uint64_t, CodeObject> unfinished_;
  std::string source_file_;
  std::string source_;
};

}  // namespace livebytes
