#include "sources/bpf/count/bound_blocks.h"

#include "base/units.h"

namespace livebytes {
namespace {

// Past these, what is forgotten counts as not known.
constexpr std::size_t kMostThreads = 64 << 10;
constexpr std::size_t kDeepestContextStack = 64;

}  // namespace

// HIP frees host and managed memory at a reset only on a machine with one device, and pooled memory belongs to the
// device of its stream or pool. Ascend's manual does not say what a reset does to memory.
BoundBlocks::Binding BoundBlocks::binding_of(std::string_view function) {
  if (function.starts_with("cu")) return Binding::kContext;
  const bool is_on_current_device = function == "hipMalloc" || function == "hipExtMallocWithFlags" ||
                                    function == "hipMalloc3D" || function.ends_with("Pitch");
  return is_on_current_device ? Binding::kDevice : Binding::kUnknown;
}

void BoundBlocks::apply(const lb_handle_event& event, std::string_view function, bool seen_from_start) {
  lb_handle_event call = event;
  if (call.device < 0 && seen_from_start && function.starts_with("hip")) call.device = 0;
  if (call.operation == LB_OP_ACQUIRE_BOUND) {
    add(call, binding_of(function));
  } else if (call.operation == LB_OP_RELEASE) {
    // Another thread may have been given the address, and told of that first.
    const auto block = by_address_.find(call.address);
    if (block != by_address_.end() && block->second.memory->block.born_ns == call.time_ns) drop(block);
  } else if (call.operation == LB_OP_RETAIN_CONTEXT) {
    primary_of_[call.handle] = call.device;
  } else if (call.operation == LB_OP_RESET_DEVICE) {
    drop_those_ended_by(call, function);
  } else {
    if (call.operation == LB_OP_CREATE_CONTEXT) primary_of_[call.handle] = std::nullopt;
    if (call.operation == LB_OP_DESTROY_CONTEXT) {
      drop_those_ended_by(call, function);
      primary_of_.erase(call.handle);
    }
    switch_context(call);
  }
}

void BoundBlocks::switch_context(const lb_handle_event& event) {
  if (context_stacks_.size() >= kMostThreads) context_stacks_.clear();
  std::vector<std::uint64_t>& stack = context_stacks_[event.tid];
  const bool destroys = event.operation == LB_OP_DESTROY_CONTEXT;
  const bool pops = event.operation == LB_OP_POP_CONTEXT || event.operation == LB_OP_SET_CONTEXT;
  if (!stack.empty() && (pops || (destroys && stack.back() == event.handle))) stack.pop_back();
  if (destroys || event.operation == LB_OP_POP_CONTEXT || event.handle == 0) return;
  if (stack.size() == kDeepestContextStack) stack.erase(stack.begin());
  stack.push_back(event.handle);
}

void BoundBlocks::add(const lb_handle_event& event, Binding binding) {
  // An address that is handed out again was freed in a way that has no probe.
  if (const auto former = by_address_.find(event.address); former != by_address_.end()) drop(former);
  const auto stack = context_stacks_.find(event.tid);
  by_address_[event.address] = {
      .memory = memory_->add({event.size, event.time_ns, event.site}),
      .context = stack == context_stacks_.end() || stack->second.empty() ? 0 : stack->second.back(),
      .tid = event.tid,
      .device = event.device,
      .binding = binding};
}

BoundBlocks::Blocks::iterator BoundBlocks::drop(Blocks::iterator block) {
  if (block->second.in_doubt) bytes_in_doubt_ -= block->second.memory->block.size;
  memory_->drop(block->second.memory);
  return by_address_.erase(block);
}

BoundBlocks::Fate BoundBlocks::fate_of(const Block& block, const lb_handle_event& event) const {
  const auto freed_if = [](bool freed) { return freed ? Fate::kFreed : Fate::kKept; };
  if (event.operation == LB_OP_DESTROY_CONTEXT) {
    if (block.context != 0) return freed_if(block.context == event.handle);
    // A thread could not have taken up a context that was made since the attach without being seen to.
    return primary_of_.contains(event.handle) ? Fate::kKept : Fate::kInDoubt;
  }
  if (block.binding == Binding::kContext) {
    const auto context = primary_of_.find(block.context);
    return context == primary_of_.end() ? Fate::kInDoubt : freed_if(context->second == event.device);
  }
  const bool both_known = block.device >= 0 && event.device >= 0;
  if (both_known && block.device != event.device) return Fate::kKept;
  // A thread that has chosen no device since the attach is still on the one that it had.
  const bool same_device = both_known || (block.device == event.device && block.tid == event.tid);
  return same_device && block.binding == Binding::kDevice ? Fate::kFreed : Fate::kInDoubt;
}

void BoundBlocks::drop_those_ended_by(const lb_handle_event& event, std::string_view function) {
  for (auto next = by_address_.begin(); next != by_address_.end();) {
    Block& block = next->second;
    const Fate fate = fate_of(block, event);
    if (fate == Fate::kInDoubt && !std::exchange(block.in_doubt, true)) {
      bytes_in_doubt_ += block.memory->block.size;
      cause_of_doubt_ = function;
    }
    next = fate == Fate::kFreed ? drop(next) : std::next(next);
  }
}

void BoundBlocks::clear() {
  by_address_ = {};
  context_stacks_ = {};
  primary_of_ = {};
}

std::optional<Warning> BoundBlocks::doubt() const {
  if (bytes_in_doubt_ == 0) return std::nullopt;
  return Warning{cause_of_doubt_ + " may have freed " + format_bytes(bytes_in_doubt_) + " that still counts as live",
                 "in the device and pinned views, trust only the blocks that are younger than that call"};
}

}  // namespace livebytes
