// Folding names, and finding the frames that matter.
#include "model/names.h"

#include <random>

#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {
namespace {

TEST(FoldName, DropsReturnTypeTemplateArgumentsAndParameters) {
  EXPECT_EQ(fold_name("void std::vector<int, std::allocator<int> >::_M_realloc_insert<int const&>(int*, int const&)"),
            "std::vector<>::_M_realloc_insert<>");
  EXPECT_EQ(fold_name("std::map<int, void (*)(int)>::iterator const& find<unsigned long>(int) const &&"), "find<>");
  EXPECT_EQ(fold_name("void (*handler<int>(int))(int)"), "handler<>");
  EXPECT_EQ(fold_name("char const (&std::forward<char const (&) [4]>(int)) [4]"), "std::forward<>");
  EXPECT_EQ(fold_name("decltype ({parm#1}->x) get<A>(A*)"), "get<>");
  EXPECT_EQ(fold_name("Cache::name[abi:cxx11](int) const [clone .isra.0] [clone .cold]"), "Cache::name");
  EXPECT_EQ(fold_name("void f<(1)<(2), ((3)>(4))>()"), "f<>");
}

TEST(FoldName, OperatorsAreNotBrackets) {
  EXPECT_EQ(fold_name("Key::operator<(Key const&) const"), "Key::operator<");
  EXPECT_EQ(fold_name("Less<int>::operator()(int, int) const"), "Less<>::operator()");
  EXPECT_EQ(fold_name("std::ostream& std::operator<< <char>(std::ostream&, char)"), "std::operator<< <>");
  EXPECT_EQ(fold_name("Ptr<A>::operator->()"), "Ptr<>::operator->");
  EXPECT_EQ(fold_name("Call<&(A::operator>(A))>::run()"), "Call<>::run");
  EXPECT_EQ(fold_name("operator new[](unsigned long)"), "operator new[]");
  EXPECT_EQ(fold_name("A::operator std::vector<int>() const"), "A::operator std::vector<>");
  EXPECT_EQ(fold_name("my_operator<int>::operators(int)"), "my_operator<>::operators");
}

TEST(FoldName, LambdasAndAnonymousNamespacesKeepTheirPlace) {
  EXPECT_EQ(fold_name("(anonymous namespace)::Pool::run(int) const::{lambda(int)#2}::operator()(int) const"),
            "{anonymous}::Pool::run::{lambda#2}::operator()");
  EXPECT_EQ(fold_name("auto main::{lambda(auto:1)#1}::operator()<int>(int) const"), "main::{lambda#1}::operator()<>");
  EXPECT_EQ(fold_name("main()::<lambda(int)>"), "main::<lambda>");
}

TEST(FoldName, OtherLanguagesAndBrokenNamesStayAsTheyAre) {
  for (const char* name :
       {"sqlite3Malloc", "main.(*Server).Run", "<Vec as Clone>::clone", "cut<int, std::pai", "(", "()", ""}) {
    EXPECT_EQ(fold_name(name), name);
  }
}

std::string random_type(std::mt19937& random, int depth) {
  const auto inner = [&] { return random_type(random, depth - 1); };
  switch (depth == 0 ? 0 : random() % 6) {
    case 0:
      return "unsigned long";
    case 1:
      return "std::map<" + inner() + ", " + inner() + " >";
    case 2:
      return "std::function<void (" + inner() + ")>";
    case 3:
      return "(anonymous namespace)::Box<" + inner() + " > const&";
    case 4:
      return "run(" + inner() + ")::{lambda(" + inner() + ")#1}";
    default:
      return "Call<&Key::operator<< <" + inner() + " > >";
  }
}

TEST(FoldName, NoArgumentChangesTheResult) {
  std::mt19937 random(1);
  const auto type = [&] { return random_type(random, 4); };
  for (int i = 0; i < 1000; ++i) {
    const std::string name =
        "Box<" + type() + " > ns::Table<" + type() + " >::put<" + type() + " >(" + type() + ") const";
    ASSERT_EQ(fold_name(name), "ns::Table<>::put<>") << name;
  }
}

TEST(FoldName, JunkNeitherGrowsNorVanishes) {
  const std::vector<std::string> pieces{"<",  ">", "(", ")",      "[abi:", "]", "operator",
                                        "::", " ", "a", " const", "->",    "."};
  std::mt19937 random(2);
  for (int i = 0; i < 20000; ++i) {
    std::string name;
    for (auto count = 1 + random() % 12; count > 0; --count) name += pieces[random() % pieces.size()];
    const std::string folded = fold_name(name);
    ASSERT_FALSE(folded.empty()) << name;
    ASSERT_LE(folded.size(), name.size()) << name;
  }
}

std::string own_names(const Frames& stack) {
  FrameNames names;
  std::string text;
  for (const FrameRef& own : names.own_frames(stack)) text += names.of(own).text + ";";
  return text;
}

TEST(FrameNames, OwnFramesLieBetweenAllocatorAndStartUp) {
  EXPECT_EQ(own_names(frames({"__GI___libc_malloc", "operator new(unsigned long)", "std::allocator<int>::allocate(int)",
                              "keep", "main", "__libc_start_call_main", "__libc_start_main_impl", "_start"})),
            "keep;main;");
  EXPECT_EQ(own_names(frames({"malloc_trim_all", "start_thread", "__GI___clone3"})), "malloc_trim_all;");
}

TEST(FrameNames, AStrippedProgramLosesItsStartUpFramesToo) {
  const FrameRef in_libc = std::make_shared<Frame>(Frame{.module = std::make_shared<Module>(Module{"libc.so.6"})});
  EXPECT_EQ(own_names({frame(""), in_libc, frame("__libc_start_main"), frame("")}), "server+0x1234;");
}

TEST(FrameNames, AStackIsNeverHiddenWhole) { EXPECT_EQ(own_names(frames({"malloc", "_start"})), "malloc;_start;"); }

TEST(FrameNames, PythonNamesAreNeitherFoldedNorHidden) {
  const FrameRef python = std::make_shared<Frame>(Frame{.language = Language::kPython, .function = "clone"});
  EXPECT_EQ(own_names({frame("keep"), python}), "keep;clone;");
}

TEST(FrameNames, ASiteSkipsLibraryFramesAndChainsOfWrappers) {
  const Frames library = frames({"std::vector<int>::push_back(int)", "add", "add", "handle", "serve", "main"});
  const Frames wrapped = frames({"sqlite3MemMalloc", "mallocWithAlarm", "sqlite3Malloc", "getPage", "insert", "main"});
  FrameNames names;
  EXPECT_EQ(names.site(library), "add < handle < serve");
  EXPECT_EQ(names.site(wrapped), "sqlite3MemMalloc < getPage < insert");
  EXPECT_EQ(names.site({}), "[stack lost]");
}

FrameRef frame_in(const std::string& path, std::string function) {
  const auto module = std::make_shared<Module>(Module{path.substr(path.rfind('/') + 1), path});
  return std::make_shared<Frame>(Frame{.function = std::move(function), .module = module});
}

// The site, whose first function is the one to blame, and the call that it made.
std::string blame_of(const Frames& stack) {
  FrameNames names;
  EXPECT_TRUE(names.site(stack).starts_with(names.of(*names.blamed_frame(stack)).text));
  return names.site(stack) + " / " + names.callee(stack);
}

TEST(Blame, FallsOutsideInstalledLibrariesAndTheLoader) {
  const std::string sqlite = "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0";
  EXPECT_EQ(blame_of({frame_in(sqlite, "sqlite3Malloc"), frame_in(sqlite, ""), frame_in(sqlite, "sqlite3_prepare_v2"),
                      frame("lookup"), frame("main")}),
            "lookup < main / sqlite3_prepare_v2");
  EXPECT_EQ(blame_of({frame_in("/opt/glibc/ld-linux-x86-64.so.2", "allocate_dtv"),
                      frame_in("/opt/glibc/libc.so.6", "pthread_create"), frame("reconnect")}),
            "reconnect / pthread_create");
  EXPECT_EQ(blame_of({frame("boost::push", "/usr/include/boost/stack.hpp"), frame("parse")}), "parse / boost::push");
}

TEST(Blame, FallsOnTheUsersOwnLibraryOrAnInstalledProgramOrElseOnALibrary) {
  EXPECT_EQ(blame_of({frame_in("/opt/app/lib/libapp.so", "load"), frame("main")}), "load < main / ");
  const std::string postgres = "/usr/lib/postgresql/15/bin/postgres";
  EXPECT_EQ(blame_of({frame_in(postgres, ""), frame_in(postgres, "palloc0"), frame_in(postgres, "copyObjectImpl")}),
            "copyObjectImpl / palloc0");
  EXPECT_EQ(blame_of({frame_in("/lib/libc.so.6", "strdup"), frame_in("/usr/lib/libnccl.so.2", "proxy")}),
            "proxy / strdup");
}

TEST(Blame, FallsInACppNamespaceThatIsNamedLikeRustsLibrary) {
  EXPECT_EQ(blame_of(frames({"core::Cache::remember(int)", "main"})), "core::Cache::remember < main / ");
}

TEST(Blame, FallsOutsideRustsLibraryWithOrWithoutSourceFiles) {
  EXPECT_EQ(
      blame_of(frames({"__rustc::__rdl_alloc", "<alloc::alloc::Global as core::alloc::Allocator>::allocate",
                       "<u8 as alloc::vec::SpecFromElem>::from_elem", "alloc::vec::from_elem", "shop::remember"})),
      "shop::remember / alloc::vec::from_elem");
  EXPECT_EQ(blame_of({frame("alloc_impl", "/rustc/5980/library/alloc/src/alloc.rs"),
                      frame("<shop::Cart as core::clone::Clone>::clone")}),
            "<shop::Cart as core::clone::Clone>::clone / alloc_impl");
}

}  // namespace
}  // namespace livebytes::test
