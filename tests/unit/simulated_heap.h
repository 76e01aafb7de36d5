// A made-up server whose blocks are all of one size, with windows and censuses that see it as the real ones would.
#pragma once

#include <random>

#include "inference/inference.h"
#include "tests/unit/snapshot_builder.h"

namespace livebytes::test {

class SimulatedHeap : public BlockLookup {
 public:
  static constexpr std::uint64_t kBlockBytes = 512;
  static constexpr int kTicksASecond = 10;

  static constexpr const char* kAnyHolder = "?";  // another at each census

  enum class Content : std::uint8_t { kDistinct, kAlike, kChanging };

  // A stack that makes blocks for a holder, and frees its oldest or a random one once it has `most`.
  struct Habit {
    std::string function;
    std::string holder;  // empty if it loses them
    int a_tick = 0;
    std::size_t most = SIZE_MAX;
    std::size_t at_start = 0;
    bool frees_at_random = false;
    Content content = Content::kDistinct;
    std::uint32_t shape = 0;
  };

  SimulatedHeap(const std::vector<Habit>& habits, unsigned seed, bool has_finder = true)
      : random_(seed), has_finder_(has_finder) {
    for (const Habit& habit : habits) {
      users_.push_back({habit, make_maker(std::make_shared<Frames>(frames({habit.function, "main"})), true)});
      rows_.try_emplace(habit.holder, rows_.size());
    }
    for (User& user : users_) {
      while (user.blocks.size() < user.habit.at_start) allocate(user);
    }
  }

  // Each lasts ten seconds, has two windows, and ends with a census. Returns the last one's inferred rows.
  std::vector<Stack> run(int periods) {
    std::vector<Stack> inferred;
    for (int period = 0; period < periods; ++period) {
      for (int tick = 0; tick < 10 * kTicksASecond; ++tick) work(tick % 50 == 44);
      objects = list_objects();
      inferred = inference.examine(objects, *this, {}, heap_.size() * kBlockBytes + other_bytes_);
    }
    return inferred;
  }

  [[nodiscard]] Duration began() const override { return now_; }
  [[nodiscard]] bool has_blocks() const override { return has_finder_; }
  std::optional<Block> block_at(std::uint64_t address, std::uint64_t /*requested_size*/) override {
    const User* user = heap_.at(address).user;
    return user ? std::optional(Block{address, kBlockBytes, rows_.at(user->habit.holder)}) : std::nullopt;
  }
  std::vector<Block> sample(std::span<const std::uint64_t> strides) override {
    std::vector<Block> blocks;
    for (std::uint64_t address = 0; address < heap_.size(); ++address) {
      const auto block = block_at(address, 0);
      if (block && strides[block->row] != 0 && random_() % strides[block->row] == 0) blocks.push_back(*block);
    }
    return blocks;
  }
  std::uint32_t shape_of(const Block& block) override { return heap_.at(block.address).user->habit.shape; }
  std::optional<lb_fingerprint> fingerprint(std::uint64_t address, std::uint64_t /*size*/) override {
    const Place& place = heap_.at(address);
    const Content content = place.user ? place.user->habit.content : Content::kChanging;
    const std::uint32_t hash = content == Content::kDistinct ? place.serial
                               : content == Content::kAlike  ? 0
                                                             : random_();
    return lb_fingerprint{hash, hash};
  }

  Habit& habit(std::size_t index) { return users_.at(index).habit; }

  Inference inference;
  std::vector<Stack> objects;
  std::uint64_t other_growth_a_tick = 0;  // in no block

 private:
  struct User {
    Habit habit;
    MakerRef maker;
    std::deque<std::uint64_t> blocks;
  };
  struct Place {
    const User* user = nullptr;
    std::uint32_t serial = 0;
  };

  // The address that was freed last is used first.
  std::uint64_t allocate(User& user) {
    if (free_.empty()) free_.push_back(heap_.size()), heap_.emplace_back();
    heap_[user.blocks.emplace_back(free_.back())] = {&user, ++serial_};
    free_.pop_back();
    return user.blocks.back();
  }

  void work(bool in_window) {
    constexpr Duration kTick = Duration(std::chrono::seconds(1)) / kTicksASecond;
    WindowBirths window{{now_, now_ + kTick}};
    for (User& user : users_) {
      for (int count = 0; count < user.habit.a_tick && user.blocks.size() + user.habit.a_tick > user.habit.most;
           ++count) {
        if (user.habit.frees_at_random) std::swap(user.blocks.front(), user.blocks[random_() % user.blocks.size()]);
        heap_[free_.emplace_back(user.blocks.front())] = {};
        user.blocks.pop_front();
        --window.net_blocks;
      }
    }
    std::shuffle(free_.begin(), free_.end(), random_);
    for (User& user : users_) {
      for (int count = 0; count < user.habit.a_tick; ++count, ++window.net_blocks) {
        const std::uint64_t address = allocate(user);
        if (in_window) window.births.push_back({address, kBlockBytes, now_, 1, user.maker, fingerprint(address, 0)});
      }
    }
    now_ += kTick;
    other_bytes_ += other_growth_a_tick;
    if (in_window) inference.add(std::move(window));
  }

  [[nodiscard]] std::vector<Stack> list_objects() const {
    std::vector<Stack> rows(rows_.size());
    for (const User& user : users_) {
      const std::string& holder = user.habit.holder;
      Frames path{std::make_shared<Frame>(Frame{Language::kType, "[512 B block]"})};
      const std::string name = holder == kAnyHolder ? "stale" + std::to_string(serial_ % 7) : holder;
      if (!holder.empty()) path.push_back(std::make_shared<Frame>(Frame{Language::kHolder, name}));
      Stack& row = rows[rows_.at(holder)];
      row.view = View::kObjects;
      row.live_count += user.blocks.size();
      row.live_bytes = row.live_count * kBlockBytes;
      row.frames = std::make_shared<Frames>(std::move(path));
      row.labels = {{kSizeLabel, "512 B"}, {kReachLabel, holder.empty() ? "unreachable" : "reachable"}};
    }
    return rows;
  }

  std::mt19937 random_;
  const bool has_finder_;
  std::deque<User> users_;
  std::map<std::string, std::size_t> rows_;  // by holder
  std::vector<Place> heap_;
  std::vector<std::uint64_t> free_;
  std::uint32_t serial_ = 0;
  std::uint64_t other_bytes_ = 0;
  Duration now_ = std::chrono::hours(1);
};

}  // namespace livebytes::test
