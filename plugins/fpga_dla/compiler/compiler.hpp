#pragma once

#include <memory>
#include <string>

#include "plugins/fpga_dla/compiler/program.hpp"
#include "tercet/plugin/device.hpp"

namespace tercet::fpga {

/// Why an image of this architecture cannot run the node; empty if it can.
std::string refusal(const Architecture& architecture, const Node& node, const Readers& readers);

/// The share of the filter cache that a recurrent layer keeps its weights in. It is 0 for any other node, and for a
/// layer that is too large for that.
double resident_share(const Architecture& architecture, const Node& node);

/// What the compiler keeps of a graph, which may be gone afterwards. Shared between threads.
class Network {
 public:
  /// `refusal` must accept every node but the inputs and constants.
  Network(const Architecture& architecture, const Graph& graph);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  /// Callers that ask for the same sizes get the same program, as long as one of them holds it.
  /// Throws, naming the layer, if sizes that the graph left open are past a limit.
  std::shared_ptr<const Program> program(Sizes sizes) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::fpga
