#pragma once

#include "tercet/plugin/graph.hpp"

// Variables, which a request keeps from one inference to the next. They occur only outside bodies.
namespace tercet {

namespace ops {
/// (first value) -> the variable's value; variable_id, variable_shape. The sizes are the first value's, apart from
/// those that variable_shape, if given, leaves unknown.
extern const Op ReadValue;
/// (next value) -> the same; variable_id. It is an output of its graph, which users do not see.
extern const Op Assign;
}  // namespace ops

inline bool is_state_op(const Op& op) { return &op == &ops::ReadValue || &op == &ops::Assign; }
inline bool is_assignment(const GraphPort& output) { return output.value.node->is(ops::Assign); }

}  // namespace tercet
