// Each form of debug information gives the same names, and one that cannot be used gives a warning.
#include "tests/unit/debug_forms.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

using testing::HasSubstr;

// The places that llvm-symbolizer gave, innermost first.
std::map<std::uint64_t, std::vector<std::string>> places_by_llvm(const std::string& form) {
  std::map<std::uint64_t, std::vector<std::string>> places;
  std::ifstream file(form_path(form, "places"));
  std::uint64_t address = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("0x")) {
      address = std::stoull(line, nullptr, 16);
    } else if (std::getline(file, line) && line.starts_with('/')) {
      places[address].emplace_back(base_name(line.substr(0, line.find(" (discriminator"))));
    }
  }
  return places;
}

class PlainDwarf : public testing::TestWithParam<const char*> {};

TEST_P(PlainDwarf, GivesThePlacesThatLlvmGives) {
  Symbolizer symbolizer(binary_at(form_path(GetParam())), false);
  const auto expected = places_by_llvm(GetParam());
  EXPECT_GT(expected.size(), 500);
  for (const auto& [address, places] : expected) {
    std::vector<std::string> found;
    for (const FrameRef& frame : symbolizer.frames_at(address))
      found.push_back(std::string(base_name(frame->file)) + ":" + std::to_string(frame->line));
    // LLVM also gives the padding between functions the line before it.
    if (symbolizer.frames_at(address).back()->function.empty()) continue;
    ASSERT_EQ(found, places) << std::hex << address;
  }
  EXPECT_THAT(symbolizer.warnings(), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Compilers, PlainDwarf, testing::Values("gcc4", "gcc5", "clang4", "clang5", "lto"));

class OtherForm : public testing::TestWithParam<const char*> {};

TEST_P(OtherForm, NamesEveryAddressAsPlainDwarfDoes) {
  const std::string form = GetParam();
  const NamedCode plain(binary_at(form_path(form.substr(0, form.find('-')))));
  const NamedCode other(binary_at(form_path(form)));
  EXPECT_NE(other.address_with(kInlinedTwice), 0);
  EXPECT_EQ(other.warnings, "");
  for (const auto& [address, names] : plain.by_address) ASSERT_EQ(other.by_address.at(address), names);
}

INSTANTIATE_TEST_SUITE_P(Split, OtherForm,
                         testing::Values("gcc4-dwo", "gcc5-dwo", "clang4-dwo", "clang5-dwo", "gcc4-dwp", "gcc5-dwp",
                                         "clang4-dwp", "clang5-dwp", "clang4-inlining", "gcc5-types"));
INSTANTIATE_TEST_SUITE_P(Compressed, OtherForm, testing::Values("gcc5-zlib", "gcc5-zlib-gnu", "gcc5-zstd"));

TEST(MiniDebugInfo, NamesFunctionsThatAreNotExported) {
  const std::uint64_t address = NamedCode(binary_at(form_path("gcc5"))).address_with(kInlinedTwice);
  EXPECT_EQ(NamedCode(binary_at(form_path("stripped"))).by_address.at(address), "");
  const NamedCode named(binary_at(form_path("debugdata")));
  EXPECT_EQ(named.by_address.at(address), "store::(anonymous namespace)::stock_letters");
  EXPECT_EQ(named.warnings, "");
}

// A target's root, with the program at /shelves. The folder that it was built in lies outside.
class InRoot : public testing::Test {
 protected:
  std::string put(const std::string& form, const std::string& file = "shelves", const std::string& as = "") {
    const std::filesystem::path path = root_.path + "/" + (as.empty() ? file : as);
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::copy_file(form_path(form, file), path);
    return path;
  }

  std::string put_debug_file() {
    const std::string build_id = binary_at(put("stripped"))->file.build_id();
    return put("debug", "shelves", kDebugFolder + build_id_path(build_id));
  }

  void spoil(const std::string& path, const char* section, std::uint64_t offset, std::string_view bytes) {
    overwrite(path, binary_at(path)->file.section(section)->offset + offset, bytes);
  }

  [[nodiscard]] std::shared_ptr<const Binary> program() const { return binary_at("/shelves", root_.path); }

  // Functions still have their symbols' names, and none has the line of one that was inlined into it.
  void expect_only_symbols(const char* warning) const {
    const NamedCode named(program());
    EXPECT_THAT(named.warnings, HasSubstr(warning));
    EXPECT_NE(named.address_with("stock_letters"), 0);
    EXPECT_EQ(named.address_with("shelf.h"), 0);
  }

  ScratchFolder root_;
};

TEST_F(InRoot, DwoFilesAreNotSoughtOutsideIt) {
  put("gcc5-dwo");
  expect_only_symbols(".dwo: No such file or directory; put this build's .dwo files beside it");
}

TEST_F(InRoot, DwoFilesAreFoundBesideTheProgram) {
  for (const char* file : {"shelves", "main.dwo", "stock.dwo"}) put("gcc5-dwo", file);
  const NamedCode named(program());
  EXPECT_NE(named.address_with(kInlinedTwice), 0);
  EXPECT_EQ(named.warnings, "");
}

TEST_F(InRoot, DwoFilesOfAnotherBuildAreRefused) {
  put("gcc5-dwo");
  for (const char* file : {"main.dwo", "stock.dwo"}) put("clang5-dwo", file);
  expect_only_symbols(".dwo: it is of another build");
}

TEST_F(InRoot, AFifoInPlaceOfADwoFileDoesNotBlock) {
  put("gcc5-dwo");
  for (const char* file : {"/main.dwo", "/stock.dwo"}) ASSERT_EQ(mkfifo((root_.path + file).c_str(), 0600), 0);
  expect_only_symbols(".dwo is not a regular file");
}

TEST_F(InRoot, APackageOfAnotherBuildIsRefused) {
  put("gcc4-dwp");
  put("clang4-dwp", "shelves.dwp");
  expect_only_symbols("its .dwp file: it lacks");
}

TEST_F(InRoot, ASkeletonWithInlinedCallsNeedsNoDwoFile) {
  put("clang4-inlining");
  EXPECT_NE(NamedCode(program()).address_with("grow shelf.h:15 < "), 0);
}

TEST_F(InRoot, DamagedCompressedDataIsReported) {
  spoil(put("gcc5-zstd"), ".debug_info", sizeof(Elf64_Chdr), "spoilt");
  expect_only_symbols(".debug_info: its compressed data is damaged; replace");
}

TEST_F(InRoot, ASectionThatClaimsToBeHugeIsRefused) {
  spoil(put("gcc5-zlib-gnu"), ".zdebug_info", 6, "\x7f");
  expect_only_symbols("past the limit of 2.00 GiB; unpack them");
}

TEST_F(InRoot, ASectionThatUnpacksToMoreThanItClaimsIsRefused) {
  spoil(put("gcc5-zlib"), ".debug_info", offsetof(Elf64_Chdr, ch_size), std::string("\x10\0\0", 3));
  expect_only_symbols("does not unpack to the size that it claims");
}

TEST_F(InRoot, ADamagedUnitIsReported) {
  spoil(put("gcc5"), ".debug_info", 4, "\x63");
  expect_only_symbols("its DWARF is damaged");
}

TEST_F(InRoot, DamagedMiniDebugInfoIsReported) {
  spoil(put("debugdata"), ".gnu_debugdata", 100, "spoilt");
  EXPECT_THAT(NamedCode(program()).warnings, HasSubstr(".gnu_debugdata: its compressed data is damaged; install"));
}

TEST_F(InRoot, ADebugFileOfAnotherBuildIsReported) {
  std::filesystem::copy_file(form_path("clang5"), put_debug_file(), std::filesystem::copy_options::overwrite_existing);
  const NamedCode named(program());
  EXPECT_THAT(named.warnings, HasSubstr(".debug is of another build; install"));
  EXPECT_EQ(named.address_with("stock"), 0);
}

TEST_F(InRoot, ADebugFileThatIsRewrittenGivesNoWrongName) {
  const std::string debug = put_debug_file();
  const NamedCode right(program());
  ASSERT_NE(right.address_with(kInlinedTwice), 0);
  const std::uint64_t size = std::filesystem::file_size(debug);
  for (const bool truncates : {true, false}) {
    std::filesystem::copy_file(form_path("debug"), debug, std::filesystem::copy_options::overwrite_existing);
    std::filesystem::last_write_time(debug, {});
    const auto binary = program();
    Symbolizer symbolizer(binary, false);
    symbolizer.frames_at(right.address_with("main main.cpp"));
    truncates ? std::filesystem::resize_file(debug, 0) : overwrite(debug, 0, std::string(size, 'x'));
    const NamedCode after(*binary, std::move(symbolizer));
    EXPECT_THAT(after.warnings, HasSubstr("a file was rewritten while it was in use"));
    EXPECT_EQ(after.address_with("xxx"), 0);
  }
}

}  // namespace
}  // namespace livebytes::test
