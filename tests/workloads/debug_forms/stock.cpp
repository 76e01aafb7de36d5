// The second unit, whose tables do not begin at the start of their sections.
#include "shelf.h"

namespace store {
namespace {

Shelf<int> numbers;
Shelf<char> letters;

__attribute__((noinline)) long stock_letters(long count) {
  return letters.fill(count) + 1;  // line: stock_letters
}

}  // namespace

long stock(long count) { return count % 2 ? stock_letters(count) + 1 : numbers.fill(count); }

}  // namespace store
