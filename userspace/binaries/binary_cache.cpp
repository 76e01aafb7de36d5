#include "binaries/binary_cache.h"

#include <sys/stat.h>

#include <cerrno>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "process/code_mappings.h"

namespace livebytes {
namespace {

constexpr std::uint64_t kLargeBinaryBytes = 64 << 20;

// Returns whether the binary holds CPython, readable or not.
bool load_interpreter(LoadedBinary& loaded) {
  auto interpreter = find_interpreter(*loaded.binary);
  if (!interpreter) {
    loaded.warnings.push_back({"stacks have no Python frames, as " + loaded.binary->path +
                                   " cannot be read: " + interpreter.error().message(),
                               "use a standard build of CPython 3.7 or later"});
  } else if (*interpreter) {
    loaded.interpreter = std::make_shared<Interpreter>(std::move(**interpreter));
    if (loaded.interpreter->caveat) loaded.warnings.push_back(*loaded.interpreter->caveat);
  }
  return !interpreter || loaded.interpreter;
}

Result<LoadedBinary> load_binary(UniqueFd file, const std::string& path, const std::string& root,
                                 std::optional<Debuginfod>& servers) {
  LoadedBinary loaded{std::make_shared<Binary>(LB_TRY(open_binary(std::move(file), path, root)))};
  const ElfFile& elf = loaded.binary->file;
  if (elf.cpu() != kHostCpu) return Error("it is for another CPU");
  if (elf.size() >= kLargeBinaryBytes)
    log_line("loading " + std::string(base_name(path)) + " (" + format_bytes(elf.size()) + ")");
  if (elf.has_damaged_sections()) {
    loaded.warnings.push_back(
        {path + " has damaged section headers, so its functions may be missed", "replace it with a sound copy"});
  }
  const bool holds_python = load_interpreter(loaded);
  const bool asks = servers && !has_dwarf(loaded.binary->debug_or_file());
  loaded.symbolizer =
      std::make_shared<Symbolizer>(loaded.binary, holds_python, asks ? servers->ask(elf.build_id()) : nullptr);
  return loaded;
}

}  // namespace

BinaryCache::BinaryCache(const std::vector<std::string>& debuginfod_urls) {
  if (!debuginfod_urls.empty()) servers_.emplace(debuginfod_urls);
}

Result<std::shared_ptr<const LoadedBinary>> BinaryCache::load(const ProcessImage& process, const Mapping& mapping) {
  UniqueFd file = LB_TRY(mapping.path == kVdsoPath ? open_own_vdso() : process.open_file(mapping));
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return Error::from_errno(errno, "examine it");
  const FileKey key{status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  if (auto known = files_[key].lock()) return known;

  std::erase_if(files_, [](const auto& entry) { return entry.second.expired(); });
  auto loaded = std::make_shared<const LoadedBinary>(
      LB_TRY(load_binary(std::move(file), mapping.path, process.root(), servers_)));
  files_[key] = loaded;
  return loaded;
}

}  // namespace livebytes
