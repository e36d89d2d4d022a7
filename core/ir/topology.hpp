#pragma once

#include <pugixml.hpp>
#include <string>
#include <vector>

#include "tercet/tensor.hpp"

namespace tercet::ir {

/// An output of a layer, by the places of both in the file.
struct Source {
  std::size_t layer = SIZE_MAX;
  std::size_t output = 0;
};

struct Layer {
  pugi::xml_node xml;
  std::string name;
  /// As written.
  std::string_view type;
  std::vector<Source> inputs{};
  /// The `<port>` elements.
  std::vector<pugi::xml_node> outputs{};

  /// In any letter case. `lower_case_type` is such as "result".
  bool is(std::string_view lower_case_type) const;
  /// How messages about it start.
  std::string description() const;
};

/// The layers of an XML file, with every input connected.
class Topology {
 public:
  explicit Topology(const Tensor& text);

  pugi::xml_node net() const { return document_.document_element(); }
  std::int64_t version() const { return version_; }
  /// In the file's order.
  const std::vector<Layer>& layers() const { return layers_; }

  /// The layers that `wanted` need, each after its inputs and otherwise in the file's order. Throws on a cycle.
  std::vector<std::size_t> needed_for(const std::vector<Source>& wanted) const;

 private:
  void parse(const Tensor& text);

  pugi::xml_document document_;
  std::int64_t version_ = 0;
  std::vector<Layer> layers_;
};

}  // namespace tercet::ir
