// A function of a few bytes, as the placement of probes reads it.
#pragma once

#include "machine_code/flow_graph.h"

namespace livebytes::test {

inline constexpr std::uint64_t kEntry = 0x10000000;
inline const IsProbed kNothingIsProbed = [](const Destination&) { return false; };

inline Bytes bytes_of(std::span<const std::uint32_t> words) {
  return {reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes()};
}

inline CodeIndex index_of(Bytes code, Cpu cpu, CodeRange function) {
  const auto read = [code, address = function.start](std::uint64_t from, std::uint64_t bytes) {
    const Bytes rest = from - address < code.size() ? code.subspan(from - address) : Bytes();
    const Bytes part = rest.first(std::min<std::size_t>(bytes, rest.size()));
    return std::vector(part.begin(), part.end());
  };
  return {cpu, read, {function}};
}

class Function {
 public:
  // Bytes after `size` are another function's.
  Function(Bytes code, Cpu cpu, std::uint64_t address = kEntry, std::size_t size = 0)
      : index_(index_of(code, cpu, {address, address + (size != 0 ? size : code.size())})),
        graph_(build_flow_graph(index_, address, 0, kNothingIsProbed)) {}

  [[nodiscard]] bool built() const { return static_cast<bool>(graph_); }
  [[nodiscard]] const FlowGraph& graph() const { return *graph_; }
  CodeIndex& index() { return index_; }

 private:
  CodeIndex index_;
  Result<FlowGraph> graph_;
};

}  // namespace livebytes::test
