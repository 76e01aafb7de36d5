#include "golang/version.h"

#include <algorithm>
#include <charconv>

#include "base/byte_reader.h"

namespace livebytes::golang {

Version version_of(const ElfFile& file) {
  constexpr std::size_t kHeaderBytes = 32;
  constexpr std::size_t kFlagsAt = 15;
  constexpr std::uint8_t kTextFollows = 2;  // since 1.18
  constexpr std::size_t kLongestText = 96;
  constexpr std::string_view kPrefix = "go1.";
  const Section* section = file.section(".go.buildinfo");
  const auto bytes =
      section ? file.read_memory(section->address, kHeaderBytes + 1 + kLongestText) : std::vector<std::uint8_t>();
  ByteReader reader(bytes);
  const Bytes header = reader.take(kHeaderBytes);
  if (header.empty() || (header[kFlagsAt] & kTextFollows) == 0) return {};
  const Bytes text = reader.take(std::min<std::uint64_t>(reader.uleb(), kLongestText));
  Version version{{text.begin(), text.end()}};
  // A build from between releases begins with "devel", and may have the layout of either.
  if (version.text.starts_with(kPrefix))
    std::from_chars(version.text.data() + kPrefix.size(), version.text.data() + version.text.size(), version.release);
  return version;
}

}  // namespace livebytes::golang
