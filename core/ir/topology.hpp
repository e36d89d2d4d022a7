#pragma once

#include <map>
#include <optional>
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

/// Throws if the element lacks the attribute, or if that is no integer.
std::int64_t integer_of(pugi::xml_node element, const char* name);

/// An XML file that is an IR of a version that we read.
class Document {
 public:
  explicit Document(const Tensor& text);

  pugi::xml_node net() const { return document_.document_element(); }
  std::int64_t version() const { return version_; }

 private:
  pugi::xml_document document_;
  std::int64_t version_ = 0;
};

/// The layers of a model or a body, with every input connected.
class Topology {
 public:
  explicit Topology(pugi::xml_node graph);

  /// The place of the layer with this id.
  std::optional<std::size_t> find(std::int64_t id) const;
  /// In the file's order.
  const std::vector<Layer>& layers() const { return layers_; }

  /// The layers that `wanted` need, each after its inputs and otherwise in the file's order. Throws on a cycle.
  std::vector<std::size_t> needed_for(const std::vector<Source>& wanted) const;

  /// Adds a Parameter of the tensor's type and of unknown rank, which the tensor's readers then read. Gives its place.
  std::size_t cut_at(Source tensor, const std::string& name);

 private:
  pugi::xml_node graph_;
  std::map<std::int64_t, std::size_t> places_;
  std::vector<Layer> layers_;
};

}  // namespace tercet::ir
