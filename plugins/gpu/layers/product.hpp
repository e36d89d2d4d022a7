#pragma once

#include "plugins/gpu/layers/families.hpp"
#include "tercet/plugin/window.hpp"

// What convolutions and matrix products share.
namespace tercet::gpu {

/// A product's operands and sizes. Of the sizes, `Product` fills in those that follow from the tile.
struct ProductCall {
  ProductSizes sizes;
  Binding a;
  Binding b;
  Index macs = 0;
};

/// The programs of one layer's product, and the choice among them.
class Product {
 public:
  /// Settles whether Winograd is to be used, and for known sizes the tile too. `guess` is the problem with a likely
  /// number for each unknown size.
  Product(Draft& draft, const Problem& guess, int window_axes);

  bool winograd() const { return winograd_; }
  /// Of both operands, whose depth is padded to chunks of `chunk()` elements.
  ElementType type() const { return type_; }
  Index chunk() const { return chunk_; }

  /// Makes the programs, which end in this chain.
  void prepare(const Draft& draft, const Chain& chain);
  void plan(Planner& planner, ProductCall call, const Target& target) const;

 private:
  const TileModel* model_;
  ElementType type_;
  Index chunk_;
  bool uses_ptx_;
  int window_axes_;
  bool winograd_ = false;
  std::optional<Choice> settled_;
  std::vector<const Tile*> tiles_;
  std::map<const Tile*, const Program*> programs_;
  const Program* adding_ = nullptr;
};

/// The shape with a likely number for each unknown size: 1 for the first axis, which is mostly the batch.
Shape guessed(const PartialShape& shape);
/// The chain for a product whose results go to a later kernel of the same layer.
Chain no_links();

/// An operand with the depth as its last axis and `row_axes` one stride apart, copied if need be.
View product_operand(Planner& planner, const Product& product, const View& view, const Ints& row_axes);

/// Weights in the form that a product reads: dense, with the depth last. Constant ones are packed when compiling.
class ProductWeights {
 public:
  /// `arrange` gives the axes in that order, from a view of input 1, without moving any element.
  using Arrange = std::function<View(const View&)>;
  ProductWeights(Draft& draft, ElementType type, Index chunk, Arrange arrange);

  View view(Planner& planner) const;

 private:
  ElementType type_;
  Index chunk_;
  Arrange arrange_;
  Constant packed_;
};

/// `x` is the input as [image, spatial axes..., channel].
WindowSizes window_sizes(const Window& window, const View& x);
/// A picture's axes in that order.
inline View pixels_of(const View& x) { return x.transposed(channels_last(x.rank())); }

PlanFunction compile_convolution(Draft& draft);
PlanFunction compile_transposed_convolution(Draft& draft);
PlanFunction compile_winograd(Draft& draft, Product product);
PlanFunction compile_depthwise(Draft& draft, bool transposed);
PlanFunction compile_attention(Draft& draft);
/// Adds up the products of a transposed convolution, which are [image, spatial axes..., taps x channels].
std::function<void(Planner&, const View&)> compile_overlap(Draft& draft);

}  // namespace tercet::gpu
