// The names that frames get from linker symbols.
#include "symbols/demangle.h"

#include <gtest/gtest.h>

#include <ctime>

namespace livebytes::test {
namespace {

TEST(FunctionName, CxxKeepsScopesAndDropsParameters) {
  EXPECT_EQ(function_name("_ZN5Cache8rememberEi"), "Cache::remember");
  EXPECT_EQ(function_name("_Z4growIiEvT_"), "grow<int>");
  EXPECT_EQ(function_name("_Z4growIJicEEvDpT_"), "grow<int, char>");
  EXPECT_EQ(function_name("_Znwm"), "operator new");
}

TEST(FunctionName, LongParametersDoNotHideTheName) {
  EXPECT_EQ(function_name("_ZN5Cache8rememberE" + std::string(2000, 'i')), "Cache::remember");
}

TEST(FunctionName, RustDropsItsHash) {
  EXPECT_EQ(function_name("_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE"), "alloc::raw_vec::finish_grow");
  EXPECT_EQ(function_name("_RNvNtCs1234_7mycrate5cache8remember"), "mycrate::cache::remember");
}

TEST(FunctionName, CloneSuffixesAreDropped) {
  for (const char* suffix : {".cold", ".cold.1", ".part.0", ".constprop.0.isra.0", ".part.0.cold", ".llvm.123"}) {
    EXPECT_EQ(function_name(std::string("grow") + suffix), "grow");
    EXPECT_EQ(function_name(std::string("_Z4growv") + suffix), "grow");
  }
}

TEST(FunctionName, ANameThatOnlyResemblesASuffixIsKept) {
  EXPECT_EQ(function_name("main.warmCache"), "main.warmCache");
  EXPECT_EQ(function_name("_ZN23$LT$db..part..Index$GT$3new17h0123456789abcdefE"), "<db::part::Index>::new");
}

TEST(FunctionName, WhatIsNotMangledIsUnchanged) {
  for (const char* name : {"", "malloc", "_start", "_Z", "_ZN5Cache", "_R"}) EXPECT_EQ(function_name(name), name);
  EXPECT_EQ(function_name(std::string(10000, 'a')).size(), kMaxNameLength);
}

// p<p<...>, the same again>, which doubles at each level. The symbol's second name must be this p.
std::string doubling_type(int levels) {
  constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string type = "1pI";
  for (int level = 0; level < levels; ++level) type += "S0_I";
  type += "iiE";
  for (int level = 1; level <= levels; ++level) type.append("S").append(1, kDigits.at(level)).append("_E");
  return type;
}

TEST(FunctionName, ASymbolThatExpandsExponentiallyIsCutShort) {
  const std::clock_t start = std::clock();
  const std::string name = function_name("_Z1fI" + doubling_type(34) + "Evv");
  EXPECT_EQ(name.size(), kMaxNameLength);
  EXPECT_EQ(name.substr(0, 8), "f<p<p<p<");
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 2);
}

// The demangler searches such a type for a parameter pack before it prints anything.
TEST(FunctionName, AnExponentialPackExpansionIsLeftMangled) {
  const std::clock_t start = std::clock();
  const std::string symbol = "_Z1fIDp" + doubling_type(28) + "Evv";
  EXPECT_EQ(function_name(symbol).substr(0, 20), symbol.substr(0, 20));
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 2);
}

}  // namespace
}  // namespace livebytes::test
