#pragma once

#include <memory>

#include "model_optimizer/tensorflow_ops/operation.hpp"
#include "tercet/plugin/control_flow.hpp"

namespace tercet::tensorflow {

/// A TensorList or TensorArray. It lives only while a model is read: the graph gets its elements as one tensor.
struct TensorList {
  struct Write {
    /// An i64 scalar. Null appends.
    Value index;
    Value element;
  };

  ElementType type = f32;
  /// Writing past the end makes it longer.
  bool grows = false;
  /// The elements along axis 0. Null while the list is blank.
  Value stacked{};
  /// In place of `stacked`, where a loop gave elements of different lengths: all of them, concatenated.
  Value joined{};

  // A blank list has no tensor yet, since its elements' shape may show only at the first write.
  /// An i64 scalar.
  Value length{};
  /// With -1 for an unknown size. Null if even the rank is unknown.
  Value element_shape{};
  std::vector<Write> writes{};
  /// Shared by the lists that stem from one blank list, and set once any of them is looked into.
  std::shared_ptr<bool> was_read = std::make_shared<bool>();

  bool is_blank() const { return !stacked && !joined; }
};

/// What an output of a node is: a tensor, a list, or nothing because it was refused.
struct Item {
  Value value{};
  std::shared_ptr<const TensorList> list{};
  /// Says which output this is, if it is one that its op's translation leaves out. Reading it is then refused.
  std::string left_out{};

  Item() = default;
  Item(Value tensor) : value(tensor) {}
  Item(TensorList elements) : list(std::make_shared<const TensorList>(std::move(elements))) {}
  bool is_refused() const { return !value && !list && left_out.empty(); }
};
using Items = std::vector<Item>;

/// The item as a body sees it.
Item capture(BodyDraft& body, const Item& item);

/// A tensor as it is, and a list's elements along axis 0.
Value as_tensor(const LayerBuilder& build, const Item& item);
/// The item that `as_tensor` made `tensor` from, given one of the same kind.
Item from_tensor(Value tensor, const Item& like);

/// A blank list's elements, where each has this shape: zeros, and no room on axes of unknown size.
Value allocate(const LayerBuilder& build, const TensorList& list, const PartialShape& element_shape);

/// `op` has the node's tensors, with null in the place of a list.
using TranslateList = Items (*)(const Operation& op, const Items& inputs);
/// Null unless it is an op on lists.
TranslateList find_list_translation(std::string_view op);

}  // namespace tercet::tensorflow
