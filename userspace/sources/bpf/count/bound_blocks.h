// Follows one process's contexts and devices, to tell which blocks a reset or the end of a context has freed.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "model/warning.h"
#include "sources/bpf/count/handles.h"

namespace livebytes {

class BoundBlocks {
 public:
  // The blocks are counted in `memory`.
  explicit BoundBlocks(std::shared_ptr<Handles> memory) : memory_(std::move(memory)) {}

  // `seen_from_start` tells that no call was missed, so a thread that has chosen no device is on the first.
  void apply(const lb_handle_event& event, std::string_view function, bool seen_from_start);
  // For a process that has ended. The doubt stays.
  void clear();

  [[nodiscard]] bool has(std::uint64_t address) const { return by_address_.contains(address); }
  // Set while blocks count as live that a reset may have freed.
  [[nodiscard]] std::optional<Warning> doubt() const;

 private:
  // What is known to free a block: the end of its CUDA context, a reset of its HIP device, or neither.
  enum class Binding : std::uint8_t { kContext, kDevice, kUnknown };
  enum class Fate : std::uint8_t { kKept, kFreed, kInDoubt };

  struct Block {
    Handles::Reference memory;
    std::uint64_t context = 0;  // 0 if it is not known
    std::uint32_t tid = 0;
    int device = -1;
    Binding binding = Binding::kUnknown;
    bool in_doubt = false;
  };
  using Blocks = std::unordered_map<std::uint64_t, Block>;

  static Binding binding_of(std::string_view function);
  void switch_context(const lb_handle_event& event);
  void add(const lb_handle_event& event, Binding binding);
  Blocks::iterator drop(Blocks::iterator block);
  void drop_those_ended_by(const lb_handle_event& event, std::string_view function);
  [[nodiscard]] Fate fate_of(const Block& block, const lb_handle_event& event) const;

  std::shared_ptr<Handles> memory_;
  Blocks by_address_;
  // By thread. What lay on a stack before the attach is not known.
  std::unordered_map<std::uint32_t, std::vector<std::uint64_t>> context_stacks_;
  // For the contexts whose making was seen: the device that one is the primary context of, if it is.
  std::unordered_map<std::uint64_t, std::optional<int>> primary_of_;
  std::uint64_t bytes_in_doubt_ = 0;
  std::string cause_of_doubt_;
};

}  // namespace livebytes
