// Scenarios that each keep one block at the end of a stack that is hard to walk or to name.
#include <alloca.h>
#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <map>
#include <new>
#include <string>

#include "workload.h"

// Tests find a line by the "line:" comment on it.

struct Cache {
  SITE static void remember() {
    keep(new std::uint64_t(1));  // line: remember
  }
};

template <typename Key, typename Value>
struct Table {
  SITE static void grow() { keep(malloc(1008)); }
};

SITE void handle_request() { Cache::remember(); }
SITE void through_new(long) { handle_request(); }

SITE void in_template(long) { Table<std::string, std::map<std::string, std::string>>::grow(); }

__attribute__((always_inline)) inline void inlined_leak() {
  keep(malloc(1001));  // line: inlined_leak
}

SITE void in_inlined(long) {
  inlined_leak();  // line: in_inlined
}

SITE int compare(const void* left, const void* right) {
  keep(malloc(1002));
  return *static_cast<const int*>(left) - *static_cast<const int*>(right);
}

SITE void in_callback(long) {
  // Two elements take one comparison.
  int numbers[] = {2, 1};
  qsort(numbers, COUNT(numbers), sizeof numbers[0], compare);
}

SITE void on_signal(int) { keep(malloc(1003)); }

SITE void in_signal(long on_own_stack) {
  static char memory[1 << 17];
  stack_t stack{};
  stack.ss_sp = memory;
  stack.ss_size = sizeof memory;
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = on_own_stack != 0 ? SA_ONSTACK : 0;
  require(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGUSR1, &action, nullptr) == 0 && raise(SIGUSR1) == 0);
}

SITE void recurse(long depth) {
  if (depth > 1) {
    recurse(depth - 1);
  } else {
    keep(malloc(1004));
  }
  keep(nullptr);
}

SITE void* thread_body(void* argument) {
  keep(malloc(1005));
  return argument;
}

SITE void in_thread(long) {
  pthread_t thread{};
  require(pthread_create(&thread, nullptr, thread_body, nullptr) == 0 && pthread_join(thread, nullptr) == 0);
}

SITE void below_alloca() { keep(malloc(1006)); }

// A frame of variable size can be found only through the frame register.
SITE void with_alloca(long size) {
  keep(alloca(size + 1));
  below_alloca();
}

[[noreturn]] SITE void leak_and_exit() {
  keep(malloc(1007));
  _exit(0);
}

// The call ends the function, so its return address lies outside it.
SITE void ends_in_call(long) { leak_and_exit(); }

SITE void catches_bad_alloc(long) {
  volatile std::size_t size = SIZE_MAX / 4;
  try {
    keep(::operator new(size));
  } catch (const std::bad_alloc&) {
    say("caught");
  }
}

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {
      {"through_new", through_new},   {"in_template", in_template},
      {"in_inlined", in_inlined},     {"in_callback", in_callback},
      {"in_signal", in_signal},       {"recurse", recurse},
      {"in_thread", in_thread},       {"with_alloca", with_alloca},
      {"ends_in_call", ends_in_call}, {"catches_bad_alloc", catches_bad_alloc},
  };
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
