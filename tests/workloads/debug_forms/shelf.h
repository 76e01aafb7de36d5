// Inline functions within one another, so that their code is scattered over many ranges.
#pragma once

#include <stdlib.h>

namespace store {

template <typename Item>
struct Shelf {
  Item* items = nullptr;
  long count = 0;

  __attribute__((always_inline)) void grow(long wanted) {
    if (__builtin_expect(wanted < 0, 0)) abort();
    items = static_cast<Item*>(realloc(items, wanted * sizeof(Item)));  // line: grow
    for (; count < wanted; ++count) items[count] = static_cast<Item>(count * wanted);
  }

  __attribute__((always_inline)) long fill(long wanted) {
    if (wanted > count) grow(wanted);  // line: fill
    long sum = 0;
    for (long index = 0; index < count; index += 3) sum += items[index];
    return sum;
  }
};

long stock(long count);

}  // namespace store
