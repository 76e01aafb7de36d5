// The one program that scripts/debug-forms builds with each form of debug information, and what is made of its code.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "symbols/symbolizer.h"

namespace livebytes::test {

inline std::string form_path(const std::string& form, const std::string& file = "shelves") {
  return std::string(LIVEBYTES_DEBUG_FORMS "/") + form + "/" + file;
}

inline std::shared_ptr<const Binary> binary_at(const std::string& path, const std::string& root = "/") {
  return std::make_shared<Binary>(open_binary(open_regular_file_in(root, path).take(), path, root).take());
}

// "grow shelf.h:15 < fill shelf.h:20"
inline std::string told_of(const Frames& frames) {
  std::string text;
  for (const FrameRef& frame : frames) {
    text += (text.empty() ? "" : " < ") + frame->function;
    if (!frame->file.empty()) text += " " + std::string(base_name(frame->file)) + ":" + std::to_string(frame->line);
  }
  return text;
}

struct NamedCode {
  std::map<std::uint64_t, std::string> by_address;
  std::string warnings;

  explicit NamedCode(const std::shared_ptr<const Binary>& binary) : NamedCode(*binary, Symbolizer(binary, false)) {}
  NamedCode(const Binary& binary, Symbolizer symbolizer) {
    const Section& code = *binary.file.section(".text");
    for (std::uint64_t address = code.address; address < code.address + code.size; ++address)
      by_address[address] = told_of(symbolizer.frames_at(address));
    for (const Warning& warning : symbolizer.warnings()) warnings += warning.message + "; " + warning.remedy + "\n";
  }

  // 0 if none has it.
  [[nodiscard]] std::uint64_t address_with(std::string_view text) const {
    const auto found =
        std::ranges::find_if(by_address, [&](const auto& entry) { return contains(entry.second, text); });
    return found == by_address.end() ? 0 : found->first;
  }
};

inline constexpr std::string_view kInlinedTwice =
    "store::Shelf<char>::grow shelf.h:15 < store::Shelf<char>::fill shelf.h:20 < "
    "store::(anonymous namespace)::stock_letters stock.cpp:11";

inline void overwrite(const std::string& path, std::uint64_t offset, std::string_view bytes) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(static_cast<std::streamoff>(offset)) << bytes << std::flush;
  ASSERT_TRUE(file.good()) << path;
}

}  // namespace livebytes::test
