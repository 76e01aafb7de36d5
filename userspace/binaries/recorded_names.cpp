#include "binaries/recorded_names.h"

#include <fmt/format.h>

#include <map>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "model/history.h"
#include "model/names.h"

namespace livebytes {
namespace {

// A recording is not trusted, and each takes descriptors and perhaps a request.
constexpr std::size_t kMostModulesSought = 256;

bool lacks_a_line(const Frame& frame) {
  return frame.language == Language::kNative && frame.file.empty() && !frame.inlined && frame.module;
}

// One of another build is refused later, unit by unit.
std::optional<ElfFile> find_package(const std::string& name, const DebugPlaces& places) {
  const std::string file_name = "/" + name + ".dwp";
  for (const std::string& place : places.paths) {
    if (auto package = open_elf("/", place.ends_with(file_name) ? place : place + file_name)) return package.take();
  }
  return std::nullopt;
}

// The most that is here of the module: a file with DWARF, or else one with symbols.
std::shared_ptr<const Binary> find_binary(const Module& module, const DebugPlaces& places) {
  const std::string name(base_name(module.path));
  std::vector<std::string> paths;
  for (const std::string& place : places.paths) {
    const std::string beside = fmt::format("{}/{}", place, name);
    paths.insert(paths.end(), {place, place + build_id_path(module.build_id), beside + ".debug", beside});
  }
  paths.insert(paths.end(), {module.path, kDebugFolder + build_id_path(module.build_id)});
  std::shared_ptr<const Binary> best;
  for (const std::string& path : paths) {
    auto file = path.starts_with('/') ? open_regular_file(path) : Error("it has no folder");
    auto binary = file ? open_binary(file.take(), path, "/") : file.error();
    if (!binary || binary->file.build_id() != module.build_id) continue;
    if (!binary->package) binary->package = find_package(name, places);
    if (has_dwarf(binary->debug_or_file())) return std::make_shared<Binary>(binary.take());
    if (!best || binary->debug_or_file().section(".symtab")) best = std::make_shared<Binary>(binary.take());
  }
  return best;
}

// Copies of one build can have several paths.
FrameRef in_module(const FrameRef& frame, const std::shared_ptr<const Module>& module) {
  if (frame->module == module) return frame;
  auto moved = std::make_shared<Frame>(*frame);
  moved->module = module;
  return moved;
}

class RecordedNames {
 public:
  void note(const Frames& frames) {
    for (const FrameRef& frame : frames) {
      if (!lacks_a_line(*frame)) continue;
      const auto [entry, is_new] = by_module_.try_emplace(frame->module.get());
      if (is_new && is_build_id(frame->module->build_id) && sought_.size() < kMostModulesSought)
        entry->second = &sought_.try_emplace(frame->module->build_id, Sought{frame->module}).first->second;
    }
  }

  void find_files(const DebugPlaces& places) {
    std::optional<Debuginfod> servers;
    if (!places.debuginfod_urls.empty()) servers.emplace(places.debuginfod_urls);
    std::vector<std::shared_ptr<DebugDownload>> downloads;
    for (auto& [build_id, sought] : sought_) {
      auto binary = find_binary(*sought.module, places);
      const auto download =
          servers && !(binary && has_dwarf(binary->debug_or_file())) ? servers->ask(build_id) : nullptr;
      if (download) downloads.push_back(download);
      sought.symbolizer = std::make_unique<Symbolizer>(sought.module, std::move(binary), download);
    }
    if (!downloads.empty()) log_line("asking debuginfod for " + counted(downloads.size(), "debug file"));
    for (const auto& download : downloads) download->wait();
  }

  Frames named(const Frames& frames) {
    Frames result;
    for (std::size_t index = 0; index < frames.size(); ++index) {
      const FrameRef& frame = frames[index];
      const bool has_inlined_calls = index != 0 && frames[index - 1]->inlined;
      Sought* sought = lacks_a_line(*frame) && !has_inlined_calls ? by_module_[frame->module.get()] : nullptr;
      const Frames* found = sought ? &sought->symbolizer->frames_at(frame->address) : nullptr;
      if (found && !found->back()->function.empty() && (frame->function.empty() || !found->front()->file.empty())) {
        for (const FrameRef& better : *found) result.push_back(in_module(better, frame->module));
      } else {
        result.push_back(frame);
        if (found && frame->function.empty()) sought->lacks_names = true;
      }
    }
    return result;
  }

  // Rows that shared their frames still do.
  void rename(Stack& row) {
    auto& renamed = renamed_[row.frames];
    if (!renamed) {
      Frames frames = named(*row.frames);
      renamed = frames == *row.frames ? row.frames : std::make_shared<const Frames>(std::move(frames));
    }
    row.frames = renamed;
  }

  void rename(Finding& finding) {
    for (auto& [role, occurrence] : finding.stacks) {
      const Frames before = std::exchange(occurrence.frames, named(occurrence.frames));
      if (before == occurrence.frames) continue;
      FrameNames names;
      replace_in(finding.message, ", through " + names.callee(before), ", through " + names.callee(occurrence.frames));
      replace_in(finding.message, names.line(before), names.line(occurrence.frames));
    }
  }

  void add_warnings(Snapshot& snapshot, const DebugPlaces& places) const {
    constexpr std::size_t kMostListed = 3;
    std::vector<std::string> unnamed;
    for (const auto& [build_id, sought] : sought_) {
      if (!sought.lacks_names || unnamed.size() > kMostListed) continue;
      unnamed.push_back(unnamed.size() == kMostListed ? "and others"
                                                      : fmt::format("{} (build id {})", sought.module->name, build_id));
    }
    if (!unnamed.empty() && !(places.paths.empty() && places.debuginfod_urls.empty())) {
      snapshot.warnings.push_back({fmt::format("no names were found for some frames in {}", fmt::join(unnamed, ", ")),
                                   "give --debug-path the debug file of that very build"});
    }
    for (const auto& [build_id, sought] : sought_) {
      for (const Warning& warning : sought.symbolizer->warnings()) {
        const auto has_it = [&](const Process& process) { return std::ranges::count(process.warnings, warning) != 0; };
        if (std::ranges::none_of(snapshot.processes, has_it)) add_once(snapshot.warnings, warning);
      }
    }
  }

 private:
  struct Sought {
    std::shared_ptr<const Module> module;
    std::unique_ptr<Symbolizer> symbolizer;
    bool lacks_names = false;
  };

  static void replace_in(std::string& text, const std::string& before, const std::string& after) {
    if (before.ends_with(' ')) return;
    const std::size_t place = text.find(before);
    if (place != std::string::npos) text.replace(place, before.size(), after.ends_with(' ') ? "" : after);
  }

  std::map<std::string, Sought> sought_;                  // by build id
  std::unordered_map<const Module*, Sought*> by_module_;  // null for those that are not sought
  std::map<std::shared_ptr<const Frames>, std::shared_ptr<const Frames>> renamed_;
};

}  // namespace

void name_recorded_frames(Snapshot& snapshot, const DebugPlaces& places) {
  std::unordered_map<StackId, History::Series> series;
  if (snapshot.history) series = snapshot.history->series();
  std::vector<Stack*> rows;
  rows.reserve(snapshot.stacks.size() + series.size());
  for (Stack& row : snapshot.stacks) rows.push_back(&row);
  for (auto& [id, past] : series) rows.push_back(&past.stack);
  for (Window& window : snapshot.windows) {
    for (Stack& row : window.stacks) rows.push_back(&row);
  }

  RecordedNames names;
  for (const Finding& finding : snapshot.findings) {
    for (const auto& [role, occurrence] : finding.stacks) names.note(occurrence.frames);
  }
  for (const Stack* row : rows) names.note(*row->frames);
  names.find_files(places);
  for (Stack* row : rows) names.rename(*row);
  for (Finding& finding : snapshot.findings) names.rename(finding);
  if (snapshot.history) snapshot.history = std::make_shared<History>(snapshot.history->points(), std::move(series));
  names.add_warnings(snapshot, places);
}

}  // namespace livebytes
