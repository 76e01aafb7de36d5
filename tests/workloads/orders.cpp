// A C++ service that keeps some strings at each line of input, and at a line with a number frees one block twice.
#include <string>
#include <thread>
#include <vector>

#include "workload.h"

struct Order {
  virtual ~Order() = default;
  std::string note;
};

std::vector<Order*> g_orders;
std::string g_catalogue;

SITE void load_catalogue() { g_catalogue.assign(32 << 20, 'c'); }

SITE void take_order() {
  g_orders.push_back(new Order);
  g_orders.back()->note = std::string(64 << 10, 'n');  // line: note
}

SITE void* open_ticket() { return malloc(100); }
SITE void close_ticket(void* ticket) { free(ticket); }
SITE void expire_ticket(void* ticket) { free(ticket); }

namespace {

SITE void serve(long /*number*/) {
  load_catalogue();
  for (long fails = 0; read_numbers(&fails, 1) && fails == 0; say("round")) {
    for (int order = 0; order < 8; ++order) take_order();
  }
  void* ticket = open_ticket();
  std::thread([ticket] {
    close_ticket(ticket);
    expire_ticket(ticket);
  }).join();
}

}  // namespace

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {{"serve", serve}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
