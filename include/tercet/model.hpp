#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tercet/options.hpp"
#include "tercet/port.hpp"

namespace tercet {

class Graph;

/// A network, tied to no device. Copies are cheap and independent.
class Model {
 public:
  /// `source` names the model in messages, and is usually its file.
  Model(Graph graph, std::string source);

  const std::string& source() const { return source_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  /// Gives the named inputs new shapes, whose sizes may be unknown. If a layer cannot take them, throws its name
  /// and leaves the model as it was.
  void reshape(const InputShapes& shapes);
  /// Reshapes the first dimension of every input that has one.
  void set_batch(Dim batch);

  /// Optimises the model and writes IR version 11: `xml_path`, and a `.bin` beside it.
  void save(const std::filesystem::path& xml_path, const SaveOptions& options = {}) const;

  /// The layers, for users of `tercet/plugin/graph.hpp`.
  const Graph& graph() const { return *graph_; }

 private:
  std::shared_ptr<const Graph> graph_;
  std::string source_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace tercet
