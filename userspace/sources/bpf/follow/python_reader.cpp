#include "sources/bpf/follow/python_reader.h"

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "process/identity.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxSourceBytes = 2 << 20;

std::string link_target(const std::string& path) {
  std::error_code gone;
  return std::filesystem::read_symlink(path, gone);
}

}  // namespace

bool is_python_itself(int tid) { return base_name(link_target(proc_path(tid, "exe"))).starts_with("python"); }

PythonReader::PythonReader(std::shared_ptr<const Interpreter> interpreter, int tid)
    : interpreter_(std::move(interpreter)), uses_malloc_(has_variable(tid, "PYTHONMALLOC=malloc")) {}

lb_python PythonReader::for_kernel(const CodeMap::Added& code, ProcessId process) const {
  lb_python python = interpreter_->for_kernel();
  python.runtime = interpreter_->runtime + code.bias;
  python.code_start = code.start;
  python.code_end = code.end;
  python.module = code.probed->module;
  python.process = static_cast<__u32>(process);
  python.uses_malloc = uses_malloc_;
  return python;
}

const std::string& PythonReader::source_of(const std::string& file, int tid) {
  if (file == source_file_) return source_;
  const std::string path = file.starts_with('/') ? file : link_target(proc_path(tid, "cwd")) + "/" + file;
  const auto opened = open_regular_file_in(proc_path(tid, "root"), path);
  auto text = opened ? read_file(path_of_descriptor(opened->get()), kMaxSourceBytes) : opened.error();
  source_file_ = file;
  return source_ = text ? text.take() : "";
}

std::optional<CodeObject> PythonReader::add_part(const lb_code_event& event, Bytes object, int tid) {
  if (event.part != LB_CODE_LINES) {
    CodeObject& code = unfinished_[event.code];
    (event.part == LB_CODE_NAME ? code.name : code.file) = decode_text(object, *interpreter_);
    return std::nullopt;
  }
  // Two threads may send the same object at once; the first to finish has every part.
  auto entry = unfinished_.extract(event.code);
  if (!entry) return std::nullopt;
  CodeObject& code = entry.mapped();
  code.first_line = event.first_line;
  code.line_table = decode_bytes(object, *interpreter_);
  if (interpreter_->minor < 11 && !code.name.starts_with('<') && code.file.ends_with(".py")) {
    code.name = qualify_name(code.name, code.first_line, source_of(code.file, tid));
  }
  return std::move(code);
}

}  // namespace livebytes
