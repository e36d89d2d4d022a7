#pragma once

#include <functional>

#include "core/cache/records.hpp"
#include "tercet/plugin/graph.hpp"

// A graph as bytes, node for node. Unlike the IR it needs no lowering and no passes, and only the build that wrote it
// may read it.
namespace tercet::cache {

/// `place` stores a constant's elements, and gives the number by which `fetch` finds them.
void write_snapshot(RecordWriter& out, const Graph& graph, const std::function<std::int64_t(const Tensor&)>& place);
Graph read_snapshot(RecordReader& in, const std::function<Tensor(std::int64_t, ElementType, Shape)>& fetch);

void write_shape(RecordWriter& out, const PartialShape& shape);
PartialShape read_shape(RecordReader& in);

}  // namespace tercet::cache
