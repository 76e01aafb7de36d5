// A command line, whose words zero bytes part, and after a byte of 1 a file "f" for it to name. No command is run.
#include "base/numbers.h"
#include "cli/arguments.h"
#include "python/interpreter.h"
#include "tests/fuzz/scratch_folder.h"

namespace livebytes::fuzz {
namespace {

// So that the input names no file outside the current folder. A URL keeps its slashes.
std::string without_paths(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view before = std::string_view(text).substr(0, at);
    const auto is_url = [&](const std::string& start) {
      return before.ends_with(start) || before.ends_with(start + "/");
    };
    if (text[at] == '/' && !is_url("=http:") && !is_url("=https:")) text[at] = '_';
  }
  return text;
}

}  // namespace

void flags(Bytes input) {
  const std::string whole = without_paths(std::string(as_text(input)));
  std::string_view file = whole;
  std::vector<std::string> words;
  for (std::string_view line = take_field(file, '\1'); !line.empty();) words.emplace_back(take_field(line, '\0'));

  const ScratchFolder folder;
  folder.write("f", file);
  const std::filesystem::path earlier = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  const auto command = parse_arguments(std::move(words));
  // Of a command to trace, the #! line is read.
  (void)needs_malloc_for_small_objects("f");
  std::filesystem::current_path(earlier);
  require(command || !command.error().text().empty(), "a refusal has a reason");
}

}  // namespace livebytes::fuzz
