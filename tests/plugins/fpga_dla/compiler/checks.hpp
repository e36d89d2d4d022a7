#pragma once

#include "plugins/fpga_dla/compiler/compiler.hpp"
#include "tests/plugins/fpga_dla/compiler/random_layers.hpp"

namespace tercet::test::overlay {

/// The folder of a shipped image, or of one of the tests'.
std::string image_folder(std::string_view name);
fpga::Architecture architecture_of(std::string_view image);
/// For a graph whose sizes are all known.
std::shared_ptr<const fpga::Program> program_of(const Graph& graph, std::string_view image);

/// With binary weights, if the image takes only those.
Draw net_for(std::string_view image, unsigned seed, Value (*build)(Draw&));
/// False for a net with an LRN, on an image without Norm.
bool has_blocks_for(const Net& net, std::string_view image);

/// Whether each output is within three times the error that rounding every tensor to the format causes.
testing::AssertionResult is_accurate(const std::vector<Tensor>& outputs, const Net& net, int mantissa_bits = 10);
std::vector<Tensor> run_on(const Net& net, std::string_view image, std::string_view device = "FPGA");

/// Whether no instruction may overlap one of the other kind that touches the same word, slot or entry.
testing::AssertionResult waits_where_needed(const fpga::Architecture& architecture, const fpga::Program& program);

/// Whether the net's program for the image waits where needed, and is accurate in the image's format.
testing::AssertionResult compiles_well(const Net& net, std::string_view image);

}  // namespace tercet::test::overlay
