#include "model_optimizer/tensorflow/tensor_lists.hpp"

#include <algorithm>

#include "tercet/plugin/budget.hpp"

namespace tercet::tensorflow {
namespace {

/// A TensorList's op takes it first. A TensorArray's takes a handle first, and the list, as its "flow", last.
const TensorList& list_in(const Items& inputs) {
  const auto found = std::ranges::find_if(inputs, [](const Item& item) { return item.list != nullptr; });
  if (found == inputs.end()) fail("it is given no list");
  return *found->list;
}

Value index_in(const Operation& op, std::size_t input) { return op.build.as_scalar(op.list(input)); }

Value element_count_of(const LayerBuilder& build, Value x) { return build.volume(x, axis_range(0, x.rank())); }

/// Writes `rows` at `indices`. A tensor that `allocate` left without room first gets that of the rows.
Value scatter_rows(const LayerBuilder& build, Value stacked, bool grows, Value indices, Value rows) {
  if (stacked.rank() != rows.rank()) {
    fail("elements of rank {} do not fit a list of rank {}", rows.rank() - 1, stacked.rank() - 1);
  }
  const Value is_bare = build.apply(ops::Equal, element_count_of(build, stacked), 0.0);
  Values room{build.integers({0})};
  if (grows) {
    const Value last = build.reduce(ops::ReduceMax, build.concat({indices, build.integers({-1})}, 0), {0}, true);
    room[0] = build.apply(ops::Maximum, build.subtract(build.add(last, 1.0), build.sizes(stacked, {0})), 0.0);
  }
  for (const std::int64_t axis : axis_range(1, rows.rank())) {
    const Value missing = build.subtract(build.sizes(rows, {axis}), build.sizes(stacked, {axis}));
    room.push_back(build.select(is_bare, missing, 0.0));
  }
  const Value padded = build(ops::Pad, {stacked, build.integers(Ints(rows.rank())), build.concat(room, 0)});
  // The Reshape tells what sizes are known. It fails the request if the elements differ in size.
  const Value length = build.sizes(grows ? padded : stacked, {0});
  const Value roomy =
      build.reshape_to(padded, build.concat({length, build.sizes(rows, axis_range(1, rows.rank()))}, 0));
  return build(ops::ScatterNDUpdate, {roomy, build.unsqueeze(indices, {1}), rows});
}

Value written(const LayerBuilder& build, Value stacked, bool grows, const TensorList::Write& write) {
  const Value index = write.index ? build.unsqueeze(write.index, {0}) : build.sizes(stacked, {0});
  return scatter_rows(build, stacked, grows || !write.index, index, build.unsqueeze(write.element, {0}));
}

/// Whether a blank list's writes are all of its elements, in order.
bool is_written_in_order(const TensorList& list) {
  const std::optional<Ints> length = list.length.info().integers();
  if (!length || list.writes.empty()) return false;
  const std::int64_t count = std::ssize(list.writes);
  for (std::int64_t place = 0; place < count; ++place) {
    const Value index = list.writes[place].index;
    if (index ? index.info().integers() != Ints{place} : length != Ints{0}) return false;
  }
  return length == Ints{count} || (length->front() < count && (list.grows || !list.writes[0].index));
}

Value stack(const LayerBuilder& build, const TensorList& list) {
  if (list.stacked) return list.stacked;
  if (list.joined) fail("a list whose elements differ in length can only be concatenated");
  *list.was_read = true;
  if (is_written_in_order(list)) {
    Values rows;
    for (const TensorList::Write& write : list.writes) rows.push_back(build.unsqueeze(write.element, {0}));
    return build.concat(rows, 0);
  }
  if (list.writes.empty()) {
    if (!list.element_shape) fail("it reads a list before the rank of its elements is known");
    const Value sizes = build.apply(ops::Maximum, list.element_shape, 0.0);
    return build.filled(build.concat({build.unsqueeze(list.length, {0}), sizes}, 0), list.type, 0);
  }
  Value stacked = allocate(build, list, list.writes[0].element.shape());
  for (const TensorList::Write& write : list.writes) stacked = written(build, stacked, list.grows, write);
  return stacked;
}

TensorList blank_list(const Operation& op, Value length) {
  // A scalar -1 stands for an unknown rank.
  return {.type = op.type("element_dtype"),
          .length = length,
          .element_shape = op.input(0).rank() == 1 ? op.list(0) : Value{}};
}

Items reserve(const Operation& op, const Items&) { return {blank_list(op, index_in(op, 1))}; }

Items empty_list(const Operation& op, const Items&) { return {blank_list(op, op.build.integer(0))}; }

Items new_array(const Operation& op, const Items&) {
  const Value element_shape = op.has("element_shape") ? op.build.integers(op.integers("element_shape")) : Value{};
  const TensorList list{.type = op.type("dtype"),
                        .grows = op.flag("dynamic_size"),
                        .length = index_in(op, 0),
                        .element_shape = element_shape};
  return {op.build.integer(0), list};
}

Items from_rows(const Operation& op, const Items&) {
  return {TensorList{.type = op.input(0).type(), .stacked = op.input(0)}};
}

Item with_write(const Operation& op, TensorList list, const TensorList::Write& write) {
  list.grows = list.grows || op.flag("resize_if_index_out_of_bounds");
  if (list.is_blank()) {
    list.writes.push_back(write);
    spend(Resource::bytes, list.writes.capacity() * sizeof write);
  } else {
    list.stacked = written(op.build, stack(op.build, list), list.grows, write);
  }
  return list;
}

Items set_item(const Operation& op, const Items& inputs) {
  return {with_write(op, list_in(inputs), {index_in(op, 1), op.input(2)})};
}

Items push_back(const Operation& op, const Items& inputs) {
  return {with_write(op, list_in(inputs), {{}, op.input(1)})};
}

Items pop_back(const Operation& op, const Items& inputs) {
  const Value stacked = stack(op.build, list_in(inputs));
  return {from_tensor(op.build.slice(stacked, 0, 0, -1), inputs[0]), op.build.gather(stacked, op.build.integer(-1), 0)};
}

/// Whether `indices` are 0, 1, ... for each of the rows, as unstacking writes them.
bool counts_rows(Value indices, Value rows) {
  const Node& range = *indices.node;
  if (indices.known()) {
    const Ints list = to_integers(indices.known());
    return rows.shape()[0] == std::ssize(list) && list == axis_range(0, std::ssize(list));
  }
  return range.is(ops::Range) && range.inputs[0].info().integers() == Ints{0} &&
         range.inputs[2].info().integers() == Ints{1};
}

template <std::size_t rows_input, std::size_t indices_input>
Items scatter(const Operation& op, const Items& inputs) {
  const LayerBuilder& build = op.build;
  TensorList list = list_in(inputs);
  const Value rows = op.input(rows_input);
  if (rows.rank() == 0) fail("a scalar has no rows to write");
  const bool is_untouched = list.is_blank() && list.writes.empty();
  if (is_untouched && counts_rows(op.input(indices_input), rows)) {
    list.stacked =
        list.length.info().elements()[0] == rows.shape()[0] ? rows : pad_to_size(build, rows, 0, list.length);
  } else {
    const Value before =
        is_untouched ? allocate(build, list, {rows.shape().begin() + 1, rows.shape().end()}) : stack(build, list);
    list.stacked = scatter_rows(build, before, list.grows, op.list(indices_input), rows);
  }
  list.writes.clear();
  return {list};
}

Items gather(const Operation& op, const Items& inputs) {
  return {op.build.gather(stack(op.build, list_in(inputs)), op.input(1), 0)};
}

Items stack_all(const Operation& op, const Items& inputs) { return {stack(op.build, list_in(inputs))}; }

Items length_of(const Operation& op, const Items& inputs) {
  const TensorList& list = list_in(inputs);
  const bool is_untouched = list.is_blank() && list.writes.empty();
  *list.was_read = true;
  return {op.build.convert(is_untouched ? list.length : op.build.size(stack(op.build, list), 0), i32)};
}

Items concatenate(const Operation& op, const Items& inputs) {
  const LayerBuilder& build = op.build;
  const TensorList& list = list_in(inputs);
  if (list.joined) return {list.joined};
  if (list.is_blank() && is_written_in_order(list)) {
    *list.was_read = true;
    Values parts;
    for (const TensorList::Write& write : list.writes) parts.push_back(write.element);
    return {build.concat(parts, 0)};
  }
  return {merge_batch_and_steps(build, stack(build, list))};
}

constexpr std::pair<std::string_view, TranslateList> translations[] = {
    {"EmptyTensorList", empty_list},
    {"TensorArrayConcatV3", concatenate},
    {"TensorArrayGatherV3", gather},
    {"TensorArrayReadV3", gather},
    {"TensorArrayScatterV3", scatter<2, 1>},
    {"TensorArraySizeV3", length_of},
    {"TensorArrayV3", new_array},
    {"TensorArrayWriteV3", set_item},
    {"TensorListConcat", concatenate},
    {"TensorListConcatV2", concatenate},
    {"TensorListFromTensor", from_rows},
    {"TensorListGather", gather},
    {"TensorListGetItem", gather},
    {"TensorListLength", length_of},
    {"TensorListPopBack", pop_back},
    {"TensorListPushBack", push_back},
    {"TensorListReserve", reserve},
    {"TensorListScatterIntoExistingList", scatter<1, 2>},
    {"TensorListSetItem", set_item},
    {"TensorListStack", stack_all},
};

}  // namespace

Item capture(BodyDraft& body, const Item& item) {
  if (!item.list) return item.value ? body.capture(item.value) : item;
  TensorList list = *item.list;
  std::vector<Value*> values{&list.stacked, &list.joined};
  if (list.is_blank()) values = {&list.length, &list.element_shape};
  for (TensorList::Write& write : list.writes) values.insert(values.end(), {&write.index, &write.element});
  for (Value* value : values) *value = *value ? body.capture(*value) : Value{};
  return list;
}

Value as_tensor(const LayerBuilder& build, const Item& item) {
  if (!item.left_out.empty()) fail("{} is not supported", item.left_out);
  if (item.is_refused()) fail("its body reads its own result, or that of a layer that is refused");
  return item.list ? stack(build, *item.list) : item.value;
}

Item from_tensor(Value tensor, const Item& like) {
  if (!like.list) return tensor;
  return TensorList{.type = tensor.type(), .grows = like.list->grows, .stacked = tensor};
}

Value allocate(const LayerBuilder& build, const TensorList& list, const PartialShape& element_shape) {
  Ints sizes;
  for (const Dim size : element_shape) sizes.push_back(size.value_or(0));
  return build.filled(build.concat({build.unsqueeze(list.length, {0}), build.integers(sizes)}, 0), list.type, 0);
}

TranslateList find_list_translation(std::string_view op) { return look_up(translations, op); }

}  // namespace tercet::tensorflow
