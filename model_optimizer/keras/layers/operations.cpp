// Arithmetic that stands between a functional model's layers: keras.ops in Keras 3, and TensorFlow's functions in
// Keras 2. Each is passed on to the TensorFlow op that means the same.
#include <algorithm>

#include "model_optimizer/keras/layers/pictures.hpp"
#include "tercet/plugin/slicing.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::keras {
namespace {

struct Function {
  /// In lower case, without underscores and without the module.
  std::string_view names;
  std::string_view op;
  /// In Python's order, each with its names in both versions and perhaps a default of 0, as in "#axis|axes=0". A plain
  /// one is an operand, and all of those take one type. The marks are * for a list of operands, ? for a condition, #
  /// for an input of integers, and @ for a setting, whose first name is the op's. A _ is passed over.
  std::string_view parameters;
};

constexpr std::string_view unary = "x|features|input";
constexpr std::string_view binary = "x|x1|a y|x2|b";
constexpr std::string_view reducing = "x|input_tensor #axis @keep_dims|keepdims";

constexpr Function functions[] = {
    {"abs absolute", "Abs", unary},
    {"add", "Add", binary},
    {"all reduceall", "All", "?x|input_tensor #axis @keep_dims|keepdims"},
    {"any reduceany", "Any", "?x|input_tensor #axis @keep_dims|keepdims"},
    {"argmax", "ArgMax", "x|input #axis=0"},
    {"argmin", "ArgMin", "x|input #axis=0"},
    {"broadcastto", "BroadcastTo", "x|input #shape"},
    {"cast", "Cast", "x @DstT|dtype"},
    {"ceil", "Ceil", unary},
    {"clip clipbyvalue", "ClipByValue", "x|t x_min|clip_value_min x_max|clip_value_max"},
    {"concat concatenate", "ConcatV2", "*xs|values #axis=0"},
    {"converttotensor identity stopgradient copy", "Identity", unary},
    {"cos", "Cos", unary},
    {"cumsum", "Cumsum", "x #axis=0 @exclusive @reverse"},
    {"depthtospace", "DepthToSpace", "input @block_size @data_format"},
    {"divide truedivide truediv realdiv", "RealDiv", binary},
    {"elu", "Elu", "x|features @alpha"},
    {"equal eq", "Equal", binary},
    {"erf", "Erf", unary},
    {"exp", "Exp", unary},
    {"expanddims", "ExpandDims", "x|input #axis"},
    {"floor", "Floor", unary},
    {"floordiv floordivide", "FloorDiv", binary},
    {"gather take", "Gather", "x|params #indices _ #axis @batch_dims"},
    {"gelu", "Gelu", "x|features @approximate"},
    {"greater", "Greater", binary},
    {"greaterequal", "GreaterEqual", binary},
    {"hardsigmoid", "HardSigmoid", unary},
    {"hardsilu hardswish", "HardSwish", unary},
    {"l2normalize", "L2Normalize", "x #axis @epsilon"},
    {"leakyrelu", "LeakyRelu", "x|features @alpha|negative_slope"},
    {"less", "Less", binary},
    {"lessequal", "LessEqual", binary},
    {"log", "Log", unary},
    {"logicaland", "LogicalAnd", "?x|x1 ?y|x2"},
    {"logicalnot", "LogicalNot", "?x"},
    {"logicalor", "LogicalOr", "?x|x1 ?y|x2"},
    {"logsoftmax", "LogSoftmax", "x|logits @axis"},
    {"matmul", "MatMul", "x1|a x2|b @transpose_a @transpose_b @adj_x|adjoint_a @adj_y|adjoint_b"},
    {"max amax reducemax", "Max", reducing},
    {"maximum", "Maximum", binary},
    {"mean reducemean", "Mean", reducing},
    {"min amin reducemin", "Min", reducing},
    {"minimum", "Minimum", binary},
    {"multiply", "Mul", binary},
    {"negative", "Neg", unary},
    {"notequal ne", "NotEqual", binary},
    {"oneslike", "OnesLike", unary},
    {"pad", "Pad", "x|tensor #paddings|pad_width @mode constant_values"},
    {"pow power", "Pow", binary},
    {"prod reduceprod", "Prod", reducing},
    {"relu", "Relu", unary},
    {"relu6", "Relu6", unary},
    {"reshape", "Reshape", "x|tensor #shape|newshape"},
    {"rsqrt", "Rsqrt", unary},
    {"selu", "Selu", unary},
    {"shape", "Shape", unary},
    {"sigmoid", "Sigmoid", unary},
    {"sign", "Sign", unary},
    {"silu swish", "Swish", unary},
    {"sin", "Sin", unary},
    {"softmax", "Softmax", "x|logits @axis"},
    {"softplus", "Softplus", unary},
    {"spacetodepth", "SpaceToDepth", "input @block_size @data_format"},
    {"split", "SplitV", "x|value #num_or_size_splits|indices_or_sections #axis=0"},
    {"sqrt", "Sqrt", unary},
    {"square", "Square", unary},
    {"squareddifference", "SquaredDifference", binary},
    {"squeeze", "Squeeze", "x|input @squeeze_dims|axis"},
    {"stack", "Pack", "*x|values @axis"},
    {"subtract", "Sub", binary},
    {"sum reducesum", "Sum", reducing},
    {"tanh", "Tanh", unary},
    {"tile", "Tile", "x|input #multiples|repeats"},
    {"transpose", "Transpose", "x|a #perm|axes"},
    {"unstack", "Unpack", "x|value @num @axis"},
    {"where", "SelectV2", "?condition x|x1 y|x2"},
    {"zeroslike", "ZerosLike", unary},
};

std::string plain_name(std::string_view name) {
  std::string plain = lower_case(name.substr(name.rfind('.') + 1));
  std::erase(plain, '_');
  return plain;
}

const Function* find_function(std::string_view name) {
  static const NameIndex<Function> index{functions};
  return index.find(plain_name(name));
}

/// Keras 2 marks a constant among the first argument's tensors.
Config unmarked(const Config& value) { return value.item(0).is("_CONSTANT_VALUE") ? value.item(2) : value; }

/// By its place, or by one of its names among the arguments and the settings.
Config argument(const Call& call, std::size_t place, std::string_view names) {
  if (place < call.arguments.positional.size()) return call.arguments.positional[place];
  for (std::size_t end = 0; end != names.npos; names.remove_prefix(std::min(end + 1, names.size()))) {
    end = names.find('|');
    const std::string_view name = names.substr(0, end);
    // Every layer of Keras 2 has a setting "dtype".
    if (Config value = call.arguments.named[name].value_or(call.version == 3 ? call[name] : Config())) return value;
  }
  return {};
}

/// A tensor, a constant, or a list that has both.
Value value_of(const Call& call, const Config& given, ElementType type) {
  if (const std::optional<Reference> reference = as_reference(given))
    return call.build.convert(call.tensors.at(*reference), type);
  const Config value = unmarked(given);
  if (value.items().empty() || !value.is_list() || std::ranges::all_of(value.items(), &Config::is_number))
    return call.build.constant(value.tensor(type));
  Values parts;
  for (const Config& part : value.items()) parts.push_back(value_of(call, part, type));
  return tensorflow::call(call.build, "Pack", parts);
}

/// The widest type among the tensors, or f32 where integers meet a fraction or a division.
ElementType common_type(const Call& call, const std::vector<Config>& operands, std::string_view op) {
  std::optional<ElementType> type;
  bool needs_real = op == "RealDiv" || (op == "Mean" && call.version == 3);
  for (const Config& operand : operands) {
    const std::optional<Reference> reference = as_reference(operand);
    if (reference) type = std::max(type.value_or(boolean), call.tensors.at(*reference).type());
    needs_real = needs_real || (unmarked(operand).is_number() && !unmarked(operand).is_integer());
  }
  return type && (is_float(*type) || !needs_real) ? *type : f32;
}

AttributeValue setting_of(const Config& value) {
  if (value.key() == "dtype" && element_type(value)) return *element_type(value);
  if (value.is_text()) return value.text();
  if (value.is_flag()) return value.flag();
  if (value.is_list()) return value.integers();
  return value.is_integer() ? AttributeValue(value.integer()) : value.real();
}

/// The cases in which the Python function differs from the op.
Values finish(const Call& call, std::string_view name, tensorflow::Operation& op) {
  const LayerBuilder& build = call.build;
  const bool is_numpy = !call.layer.kind.starts_with("tf.");
  if (name == "Gather") {
    if (is_numpy && !op.has_input(2)) op.inputs[0] = build.reshape(op.input(0), {-1});
  } else if (name == "SplitV" && op.input(1).rank() == 0) {
    return tensorflow::find_translation("Split")(
        {build, {op.input(2), op.input(0)}, {{"num_split", op.constant_integer(1, "the count")}}});
  } else if (name == "SplitV" && is_numpy) {
    // NumPy lists where the parts start.
    const Value lengths =
        build.subtract(op.list(1), build.concat({build.integers({0}), build.slice(op.list(1), 0, 0, -1)}, 0));
    op.inputs[1] = build.concat({lengths, build.integers({-1})}, 0);
  } else if ((name == "ArgMax" || name == "ArgMin" || name == "Cumsum") && is_numpy) {
    if (!argument(call, 1, "axis") || call["keepdims"].flag()) fail("it needs an axis, and no keepdims");
    op.settings["output_type"] = i32;
  }
  return tensorflow::find_translation(name)(op);
}

Values translate_function(const Call& call) {
  const Function& function = *find_function(call.layer.kind);
  struct Parameter {
    char mark;
    Config value;
    std::string_view fallback;
  };
  std::vector<Parameter> inputs;
  std::vector<Config> operands;
  tensorflow::Operation op{call.build};
  std::size_t place = 0;
  for (std::string_view word : words_of(function.parameters)) {
    const char mark = word[0];
    if (std::string_view("*?#@").find(mark) != word.npos) word.remove_prefix(1);
    const std::size_t equals = std::min(word.find('='), word.size());
    const Config value = argument(call, place++, word.substr(0, equals));
    if (mark == '@' && value) op.settings[std::string(word.substr(0, word.find('|')))] = setting_of(value);
    if (mark == '@' || mark == '_') continue;
    for (const Config& part : mark == '*' ? value.items() : std::vector{value}) {
      inputs.push_back({mark, part, word.substr(equals)});
      if (mark != '?' && mark != '#') operands.push_back(part);
    }
  }
  const ElementType type = common_type(call, operands, function.op);
  for (const auto& [mark, value, fallback] : inputs) {
    const ElementType wanted = mark == '?' ? boolean : mark == '#' ? i64 : type;
    op.inputs.push_back(value ? value_of(call, value, wanted) : fallback.empty() ? Value{} : call.build.integer(0));
  }
  return finish(call, function.op, op);
}

/// Python's x[...].
Values translate_indexing(const Call& call) {
  const LayerBuilder& build = call.build;
  const Config key = argument(call, 1, "key|slice_spec");
  Values begin, end;
  Ints strides;
  SliceMasks masks;
  for (const Config& entry : key.is_list() && !as_reference(key) ? key.items() : std::vector{key}) {
    if (strides.size() == max_slice_entries) fail("it has too many indices");
    const std::uint64_t bit = std::uint64_t{1} << strides.size();
    const Config range = entry["class_name"].is("__slice__") ? entry["config"] : entry;
    const bool is_range = range["start"].is_present();
    const bool is_ellipsis = entry["class_name"].is("__ellipsis__");
    const bool is_index = entry && !is_range && !is_ellipsis;
    const auto bound = [&](const Config& value) {
      return value ? build.reshape(value_of(call, value, i64), {1}) : build.integers({0});
    };
    if (is_index && value_of(call, entry, i64).rank() != 0) fail("an index that is a list is not supported");
    begin.push_back(bound(is_index ? entry : range["start"]));
    end.push_back(bound(range["stop"]));
    strides.push_back(range["step"].integer(1));
    masks.no_begin |= is_range && !range["start"] ? bit : 0;
    masks.no_end |= is_range && !range["stop"] ? bit : 0;
    masks.is_new_axis |= entry ? 0 : bit;
    masks.is_index |= is_index ? bit : 0;
    masks.is_ellipsis |= is_ellipsis ? bit : 0;
  }
  return {strided_slice(build, call.input(), build.concat(begin, 0), build.concat(end, 0), strides, masks)};
}

/// tf.image.resize and keras.ops.image.resize.
Values translate_resize(const Call& call) {
  const Value sizes = value_of(call, argument(call, 1, "size"), i64);
  return {resized(call, call.input(), sizes, argument(call, 2, "method|interpolation").text("bilinear"))};
}

}  // namespace

const LayerEntry* find_operation(std::string_view name) {
  static constexpr LayerEntry function{"", translate_function};
  static constexpr LayerEntry indexing{"", translate_indexing};
  static constexpr LayerEntry resizing{"", translate_resize};
  if (plain_name(name) == "getitem") return &indexing;
  if (name == "tf.image.resize" || name == "Resize") return &resizing;
  return find_function(name) != nullptr ? &function : nullptr;
}

/// Its config is the node as JSON, where 64-bit integers are text, with the constant inputs by their places.
Values translate_node_layer(const Call& call) {
  const Config node = call["node_def"];
  const tensorflow::Translate translate = tensorflow::find_translation(node["op"].text());
  if (translate == nullptr) fail("its op {} is not supported", node["op"].text());
  tensorflow::Operation op{call.build};
  const auto integer = [](const Config& value) {
    return value.is_text() ? Config::parse(value.text()).integer() : value.integer();
  };
  for (const Config& attribute : node["attr"].items()) {
    AttributeValue& setting = op.settings[std::string(attribute.key())];
    Ints list;
    for (const Config& entry : attribute["list"]["i"].items()) list.push_back(integer(entry));
    setting = attribute["list"] ? AttributeValue(list) : std::string("of a kind");
    if (attribute["i"]) setting = integer(attribute["i"]);
    if (attribute["b"] || attribute["f"]) setting = setting_of(attribute["b"].value_or(attribute["f"]));
    if (attribute["type"].is("DT_FLOAT") || attribute["type"].is("DT_INT32"))
      setting = attribute["type"].is("DT_FLOAT") ? f32 : i32;
  }
  // The sizes and axes among the constants are whole numbers, and the operands of float arithmetic are not.
  std::size_t next = 0;
  for (std::size_t place = 0; place < node["input"].items().size(); ++place) {
    Config constant = call["constants"][std::to_string(place)];
    if (!constant) {
      op.inputs.push_back(call.input(next++));
      continue;
    }
    Config first = constant;
    while (first.is_list()) first = first.item(0);
    op.inputs.push_back(call.build.constant(constant.tensor(first.is_number() && !first.is_integer() ? f32 : i32)));
  }
  return translate(op);
}

}  // namespace tercet::keras
