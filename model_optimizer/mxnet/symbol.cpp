#include "model_optimizer/mxnet/symbol.hpp"

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "model_optimizer/common/json_text.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::mxnet {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_ports = 65'536;
constexpr std::size_t max_attributes = 1000;

std::vector<Link> links_of(const Json& list, std::size_t nodes) {
  std::vector<Link> links;
  for (const Json& entry : list) {
    if (!entry.at(0).is_number_unsigned() || !entry.at(1).is_number_unsigned())
      fail("a link must be two whole numbers");
    links.push_back({entry.at(0).get<std::size_t>(), entry.at(1).get<std::size_t>()});
    if (links.back().node >= nodes || links.back().port >= max_ports) {
      fail("output {} of node {} is read, and no such node comes before", links.back().port, links.back().node);
    }
  }
  return links;
}

/// The key has had three names. The oldest files have "param" for the op, and "attr" for training.
Settings attributes_of(const Json& node) {
  Settings attributes;
  for (const char* key : {"attrs", "param", "attr"}) {
    const auto group = node.find(key);
    if (group == node.end()) continue;
    if (group->size() > max_attributes) fail("a node is past the limit of {} attributes", max_attributes);
    for (const auto& [name, value] : group->get_ref<const Json::object_t&>()) {
      const auto& text = value.get_ref<const std::string&>();
      // For topk's axis alone, None is not the default: it means all the elements, which is refused.
      if (text != "None" || (name == "axis" && node.value("op", "") == "topk")) attributes.add(name, text);
    }
  }
  return attributes;
}

}  // namespace

Symbol parse_symbol(std::string_view text) {
  check_json_limits(text);
  Symbol symbol;
  try {
    const Json root = Json::parse(text, nullptr, true, true);
    std::unordered_set<std::string> names;
    for (const Json& node : root.at("nodes")) {
      const std::size_t index = symbol.nodes.size();
      const auto name = node.at("name").get<std::string>();
      symbol.nodes.push_back({names.insert(name).second && !name.empty() ? name : name + "#" + std::to_string(index),
                              name, node.at("op").get<std::string>(), attributes_of(node),
                              links_of(node.at("inputs"), index)});
    }
    symbol.heads = links_of(root.at("heads"), symbol.nodes.size());
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("this is no valid MXNet symbol: {}", message.substr(message.find("] ") + 2, 200));
  }
  return symbol;
}

}  // namespace tercet::mxnet
