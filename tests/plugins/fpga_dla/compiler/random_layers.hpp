#pragma once

#include "tests/conformance/conformance.hpp"

// Seeded layers and graphs of the kinds that the overlay takes. Each keeps its values near 1 in size.
namespace tercet::test::overlay {

/// An input with rows and columns, which is sometimes the result of a layer and has holes between its channels.
Value random_image(Draw& net, std::int64_t channels, std::int64_t most_side);

Value convolve(Draw& net, Value x, std::int64_t outputs, std::int64_t size, std::int64_t stride = 1,
               std::int64_t groups = 1);
Value fully_connected(Draw& net, Value x, std::int64_t outputs);

// Each takes a tensor of 3 or 4 axes.
Value random_convolution(Draw& net, Value x);
Value random_deconvolution(Draw& net, Value x);
Value random_pool(Draw& net, Value x);
Value random_reduction(Draw& net, Value x);
Value random_response_norm(Draw& net, Value x);
Value random_movement(Draw& net, Value x);
// Each takes a tensor of 2 to 4 axes.
Value random_activation(Draw& net, Value x);
Value random_arithmetic(Draw& net, Value x);
// Each needs the softmax and permute blocks, and takes any number of axes from 2.
Value random_softmax(Draw& net, Value x);
/// Transposes and reshapes, at times with a softmax or a Concat among them.
Value random_shuffle(Draw& net, Value x);

/// Layers of every kind, with branches, joins and several outputs, of which it gives the last.
Value random_graph(Draw& net);

}  // namespace tercet::test::overlay
