#include "model_optimizer/darknet/layer.hpp"

#include "model_optimizer/common/name_tables.hpp"
#include "tercet/plugin/composites.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::darknet {
namespace {

/// Has the slope `inner` between the bounds, and `outer` beyond them.
Value bent_line(const LayerBuilder& build, Value x, double low, double high, double inner, double outer) {
  return build.add(build.multiply(clamp_between(build, x, low, high), inner - outer), build.multiply(x, outer));
}

}  // namespace

Value Layer::picture(std::size_t index) const {
  const Value x = inputs[index];
  if (x.rank() != 2 && x.rank() != 4) fail("its input {} is no picture", to_string(x.shape()));
  return x.rank() == 2 ? build.unsqueeze(x, {2, 3}) : x;
}

Value Layer::activate(Value x, const char* fallback) const {
  static constexpr std::pair<std::string_view, const Op*> plain[] = {{"logistic", &ops::Sigmoid},
                                                                     {"relu", &ops::Relu},
                                                                     {"tanh", &ops::Tanh},
                                                                     {"swish", &ops::Swish},
                                                                     {"mish", &ops::Mish}};
  const std::string name = lower_case(settings.text("activation", fallback));
  if (const Op* const op = look_up(plain, name)) return build(*op, {x});
  if (name == "linear") return x;
  if (name == "leaky" || name == "revleaky") return leaky_relu(build, x, 0.1);
  if (name == "relie") return leaky_relu(build, x, 0.01);
  if (name == "ramp") return build.multiply(leaky_relu(build, x, 0.1 / 1.1), 1.1);
  if (name == "relu6") return clamp_between(build, x, 0, 6);
  if (name == "hardtan") return clamp_between(build, x, -1, 1);
  if (name == "lhtan") return bent_line(build, x, 0, 1, 1, 0.001);
  if (name == "plse") return build.add(bent_line(build, x, -4, 4, 0.125, 0.01), 0.5);
  if (name == "loggy") return build(ops::Tanh, {build.multiply(x, 0.5)});
  if (name == "elu") return build(ops::Elu, {x}, {{"alpha", 1.0}});
  if (name == "selu") return selu(build, x, 1.6732, 1.0507);
  if (name == "gelu") return build(ops::Gelu, {x}, {{"approximation_mode", "tanh"}});
  if (name == "hard_mish") return build.multiply(x, hard_sigmoid(build, x, 0.5, 1));
  fail("activation '{}' is not supported", name);
}

}  // namespace tercet::darknet
