// Keeps 4,321 bytes through inlined calls, and more for each line that it reads.
#include "../workload.h"
#include "shelf.h"

namespace {

store::Shelf<long> wide;

}  // namespace

int main(int argc, char** /*argv*/) {
  step("ready");
  long sum = store::stock(4320 + argc);
  step("done");
  for (long more = 0; read_numbers(&more, 1);) sum += wide.fill(more);
  return sum == 1;
}
