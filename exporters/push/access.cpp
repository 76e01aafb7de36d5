#include "exporters/push/access.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "base/text_file.h"

namespace livebytes {
namespace {

Result<std::vector<TypedLine>> lines_of_file(const std::string& path) {
  // The files are read again for each push, which a pipe would block for good.
  const UniqueFd file = LB_TRY(open_regular_file(path));
  const auto bytes = read_file(path_of_descriptor(file.get()), kMaxTypedFileBytes);
  if (!bytes) return bytes.error().with_context(path);
  auto lines = typed_lines(*bytes);
  return lines ? lines : lines.error().with_context(path);
}

Result<std::string> read_word(const std::string& path, const std::string& what) {
  constexpr std::size_t kMostBytes = 8192;
  if (path.empty()) return std::string();
  const std::vector<TypedLine> lines = LB_TRY(lines_of_file(path));
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (lines.size() != 1 || lines[0].text.size() > kMostBytes || !std::ranges::all_of(lines[0].text, is_visible))
    return Error(path + " does not hold one " + what).with_hint("write one line of ASCII without spaces");
  return lines[0].text;
}

Result<std::string> read_authorities(const std::string& path) {
  std::string text;
  if (path.empty()) return text;
  for (const TypedLine& line : LB_TRY(lines_of_file(path))) text += line.text + "\n";
  if (!contains(text, "CERTIFICATE-----\n")) return Error(path + " holds no PEM certificate");
  return text;
}

}  // namespace

Result<StoreAccess> read_access(const PushOptions& options) {
  StoreAccess access{.user = options.user};
  access.token = LB_TRY(read_word(options.token_file, "token"));
  access.tenant = LB_TRY(read_word(options.tenant_file, "tenant"));
  access.authorities = LB_TRY(read_authorities(options.ca_file));
  return access;
}

}  // namespace livebytes
