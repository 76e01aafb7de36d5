// A section takes memory only for what is loaded, and keeps that whatever becomes of its file.
#include "elf/section_copy.h"

#include <sys/mman.h>

#include "tests/unit/debug_forms.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

// A gibibyte, with a word in its middle.
class LargeSection : public testing::Test {
 protected:
  static constexpr std::uint64_t kBytes = 1 << 30;

  void SetUp() override {
    std::filesystem::copy_file(form_path("gcc5"), path_);
    std::filesystem::resize_file(path_, kBytes);
    overwrite(path_, kBytes / 2, "word");
    file_ = open_elf("/", path_).take();
    std::uint64_t inflation_left = 0;
    copy_ = SectionCopy::open(*file_, section_, inflation_left).take();
  }

  std::string load_word(std::uint64_t offset) {
    const Bytes word = copy_->bytes().subspan(offset, 4);
    copy_->load(word);
    return {word.begin(), word.end()};
  }

  [[nodiscard]] std::ptrdiff_t resident_pages() const {
    std::vector<std::uint8_t> pages(kBytes / getpagesize());
    EXPECT_EQ(mincore(const_cast<std::uint8_t*>(copy_->bytes().data()), kBytes, pages.data()), 0);
    return std::ranges::count(pages, 1);
  }

  ScratchFolder folder_;
  std::string path_ = folder_.path + "/large";
  Section section_{.name = ".debug_info", .size = kBytes};
  std::optional<ElfFile> file_;
  std::shared_ptr<SectionCopy> copy_;
};

TEST_F(LargeSection, TakesMemoryOnlyUntilItIsTrimmed) {
  EXPECT_EQ(load_word(kBytes / 2), "word");
  EXPECT_EQ(resident_pages(), 1);
  copy_->trim(0);
  EXPECT_EQ(resident_pages(), 0);
  EXPECT_EQ(load_word(kBytes / 2), "word");
}

TEST_F(LargeSection, OutlivesTheTruncationOfItsFile) {
  EXPECT_EQ(load_word(kBytes / 2), "word");
  std::filesystem::resize_file(path_, 0);
  EXPECT_EQ(load_word(kBytes / 2), "word");
  EXPECT_FALSE(copy_->failure());
  EXPECT_EQ(load_word(0), std::string(4, '\0'));
  EXPECT_TRUE(copy_->failure());
}

TEST_F(LargeSection, IsNotLoadedPastTheLimit) {
  copy_->load(copy_->bytes());
  EXPECT_EQ(resident_pages(), 0);
  ASSERT_TRUE(copy_->failure());
  EXPECT_EQ(copy_->failure()->message(), "more than the limit of 512 MiB is needed of .debug_info");
}

}  // namespace
}  // namespace livebytes::test
