// Finds the cheapest set of edges that parts a source from a sink.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace livebytes {

class MinCut {
 public:
  using Vertex = std::uint32_t;
  static constexpr std::int64_t kUncuttable = std::int64_t{1} << 48;
  // Which of several cuts of equal cost to take.
  enum class Nearest : std::uint8_t { kSource, kSink };

  explicit MinCut(Vertex vertices) : edges_of_(vertices + 2) {}

  [[nodiscard]] Vertex source() const { return sink() - 1; }
  [[nodiscard]] Vertex sink() const { return static_cast<Vertex>(edges_of_.size() - 1); }
  void add_edge(Vertex from, Vertex to, std::int64_t cost = kUncuttable);

  // Whether each vertex is on the sink's side. Unset if there is no cut, or finding one would take too long.
  std::optional<std::vector<bool>> solve(Nearest nearest);

 private:
  // An edge and its reverse differ in their lowest bit.
  struct Edge {
    Vertex to;
    std::int64_t room;
  };

  // The edge by which a search through edges with room came to each vertex.
  [[nodiscard]] std::vector<std::optional<std::size_t>> search(Vertex start, bool backwards) const;

  std::vector<Edge> edges_;
  std::vector<std::vector<std::size_t>> edges_of_;
};

}  // namespace livebytes
