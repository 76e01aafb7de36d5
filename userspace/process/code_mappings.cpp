#include "process/code_mappings.h"

#include <sys/auxv.h>

#include <algorithm>

#include "base/files.h"
#include "process/copied_code.h"
#include "process/live_process.h"
#include "process/procfs.h"

namespace livebytes {
namespace {

// Empty if there is none.
std::string_view own_vdso() {
  static const std::string_view bytes = [] {
    const std::uint64_t start = getauxval(AT_SYSINFO_EHDR);
    const auto mappings = LiveProcess(getpid()).mappings();
    for (const Mapping& mapping : mappings ? std::span(*mappings) : std::span<const Mapping>()) {
      if (mapping.start == start && mapping.path == kVdsoPath)
        return std::string_view(reinterpret_cast<const char*>(start), mapping.end - start);
    }
    return std::string_view();
  }();
  return bytes;
}

// A 32-bit process has another.
bool is_like_own_vdso(const Mapping& mapping) {
  return mapping.path == kVdsoPath && mapping.start > UINT32_MAX && mapping.end - mapping.start == own_vdso().size();
}

bool continues(const Mapping& earlier, const Mapping& later) {
  return is_of_same_file(earlier, later) && earlier.end == later.start &&
         later.offset - earlier.offset == later.start - earlier.start;
}

}  // namespace

std::vector<CodeMapping> find_code_mappings(const ProcessImage& process, std::span<const Mapping> mappings) {
  const std::vector<CopiedCode> copies = find_copied_code(process, mappings);
  std::vector<CodeMapping> found;
  for (std::size_t index = 0; index < mappings.size(); ++index) {
    const auto copy = std::ranges::find(copies, index, &CopiedCode::index);
    if (copy == copies.end() && !is_file_code(mappings[index]) && !is_like_own_vdso(mappings[index])) continue;
    CodeMapping code = copy == copies.end() ? CodeMapping{mappings[index], mappings[index]}
                                            : CodeMapping{copy->original, copy->sibling};
    for (const CopiedCode& other : copies) {
      const Mapping& original = other.original;
      if (is_of_same_file(original, code.mapping))
        code.copied.push_back({original.offset, original.offset + (original.end - original.start)});
    }
    // A copy usually leaves the file's first and last pages of code where they were.
    if (!code.copied.empty() && !found.empty() && continues(found.back().mapping, code.mapping)) {
      found.back().mapping.end = code.mapping.end;
    } else {
      found.push_back(std::move(code));
    }
  }
  return found;
}

Result<UniqueFd> open_own_vdso() {
  // Always the same file, so that it is read only once.
  static const Result<UniqueFd> file = make_memory_file("vdso", own_vdso());
  return file ? duplicate(file->get()) : file.error();
}

}  // namespace livebytes
