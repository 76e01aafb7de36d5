// C++ heaps for the census: objects with types and holders, at rest and under load.
#include <malloc.h>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "workload.h"

struct Session {
  virtual ~Session() = default;
  std::string user = std::string(200, 'u');
  std::array<long, 20> state{};
};

struct Context {
  virtual ~Context() = default;
  std::array<long, 500> scratch{};
  std::unique_ptr<Session> session = std::make_unique<Session>();
};

namespace store {
template <typename Value>
struct Entry {
  virtual ~Entry() = default;
  Value value{};
};
std::map<int, std::shared_ptr<Entry<double>>> entries;
}  // namespace store

// A queue or a stack whose ends are known only to an object in the heap.
struct Link {
  virtual ~Link() = default;
  Link* next = nullptr;
  std::array<long, 8> load{};
};
struct Chain {
  Link* first = nullptr;
  Link* last = nullptr;
};

std::vector<std::unique_ptr<Session>> g_sessions;
std::deque<std::string> lru;
Chain* g_queue;
Chain* g_history;

SITE void on_error() { keep(new Context); }  // line: on_error
SITE void log_in() { g_sessions.push_back(std::make_unique<Session>()); }

namespace {

// Loses `count` contexts, and goes on losing some at each line of input.
void shop(long count) {
  for (int number = 0; number < 5000; ++number) {
    log_in();
    store::entries[number] = std::make_shared<store::Entry<double>>();
    lru.emplace_back(2000, 'c');
  }
  for (long number = 0; number < count; ++number) on_error();
  step("stocked");
  for (int number = 0; number < 1000; ++number) {
    log_in();
    if (count != 0) on_error();
  }
}

std::atomic<long> requests;
std::mutex shared_lock;
std::unordered_map<long, std::string> g_cache;
std::list<long> g_recent;

void append_link(Chain& chain) {
  Link* link = new Link;
  (chain.last ? chain.last->next : chain.first) = link;
  chain.last = link;
}

// Every kind of moving link that can hide a live block from one pass.
void serve_requests(unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<std::unique_ptr<Session>> own(2000);
  for (long round = 0;; ++round) {
    own[random() % own.size()] = std::make_unique<Session>();
    std::swap(own[random() % own.size()], own[random() % own.size()]);
    if (round % 64 == 0) keep(std::vector<char>(seed % 2 ? 100000 : 300000).data());
    if (round % 512 == 0) keep(&std::list<int>(3000).front());
    const std::lock_guard lock(shared_lock);
    g_cache[static_cast<long>(random() % 100000)] = std::string(20 + random() % 500, 'v');
    g_recent.splice(g_recent.end(), g_recent, g_recent.begin());
    if (round % 16 == 0) {
      append_link(*g_queue);
      delete std::exchange(g_queue->first, g_queue->first->next);
    }
    if (round % 1024 == 0) {
      Link* link = new Link;
      link->next = std::exchange(g_history->first, link);
    }
    ++requests;
  }
}

// Answers each line with the allocator's own count, and the requests so far.
void answer_lines() {
  say("serving");
  for (long number = 0; read_numbers(&number, 1);) {
    const struct mallinfo2 info = mallinfo2();
    say_number("in_use", static_cast<double>(info.uordblks + info.hblkhd));
    say_number("requests", static_cast<double>(requests));
  }
  _exit(0);
}

// Loses `count` contexts first.
void server(long count) {
  g_queue = new Chain;
  g_history = new Chain;
  for (int number = 0; number < 200000; ++number) append_link(*g_queue);
  for (long number = 0; number < 100000; ++number) g_cache[number] = std::string(20 + number % 500, 'v');
  g_recent.resize(50000);
  for (long number = 0; number < count; ++number) on_error();
  for (unsigned seed = 1; seed <= 4; ++seed) std::thread(serve_requests, seed).detach();
  answer_lines();
}

struct Item {
  virtual ~Item() = default;
  Item* next = nullptr;
  std::unique_ptr<char[]> text{new char[168]()};
};
std::vector<Item*> g_buckets;

// A hash table of `count` blocks, in no order of address, at 107 bytes for each. One thread goes on replacing some.
void table(long count) {
  std::minstd_rand random(1);
  g_buckets.resize(count / 8);
  const auto add = [&](Item*& bucket) {
    Item* item = new Item;
    item->next = std::exchange(bucket, item);
  };
  for (long number = 0; number < count / 2; ++number) add(g_buckets[random() % g_buckets.size()]);
  std::thread(answer_lines).detach();
  for (;; ++requests) {
    Item*& bucket = g_buckets[random() % g_buckets.size()];
    if (bucket == nullptr) continue;
    delete std::exchange(bucket, bucket->next);
    add(bucket);
  }
}

}  // namespace

int main(int argc, char** argv) {
  static const Scenario scenarios[] = {{"shop", shop}, {"server", server}, {"table", table}};
  return run_scenario(argc, argv, scenarios, COUNT(scenarios));
}
