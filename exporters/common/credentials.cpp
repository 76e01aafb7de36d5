#include "exporters/common/credentials.h"

#include <algorithm>

#include "base/files.h"
#include "base/text_file.h"

namespace livebytes {
namespace {

constexpr std::size_t kMaxWordBytes = 8192;

Result<std::vector<TypedLine>> read_lines(const std::string& path) {
  auto lines = typed_lines(LB_TRY(read_file(path, kMaxTypedFileBytes)));
  return lines ? lines : lines.error().with_context(path);
}

}  // namespace

Result<std::string> read_word_file(const std::string& path, const std::string& what) {
  const std::vector<TypedLine> lines = LB_TRY(read_lines(path));
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (lines.size() != 1 || lines[0].text.size() > kMaxWordBytes ||
      !std::all_of(lines[0].text.begin(), lines[0].text.end(), is_visible)) {
    return Error(path + " does not hold one " + what).with_hint("write one line of ASCII without spaces");
  }
  return lines[0].text;
}

Result<std::string> read_pem(const std::string& path) {
  std::string text;
  for (const TypedLine& line : LB_TRY(read_lines(path))) text += line.text + "\n";
  if (text.find("-----BEGIN ") == std::string::npos) return Error(path + " is not a PEM file");
  return text;
}

}  // namespace livebytes
