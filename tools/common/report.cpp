#include "tools/common/report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tools/common/clock.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Record& record);

Json json_of(const std::vector<Record>& records) {
  Json array = Json::array();
  for (const Record& record : records) array.push_back(json_of(record));
  return array;
}

template <class Plain>
Json json_of(const Plain& value) {
  return value;
}

Json json_of(const Record& record) {
  Json object = Json::object();
  for (const Field& field : record) {
    object[field.name] = std::visit([](const auto& value) { return json_of(value); }, field.value);
  }
  return object;
}

/// Text is always quoted: a spreadsheet may split at commas or spaces too.
std::string csv_text(const std::string& text) {
  const bool is_formula = trimmed(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  return (is_formula ? "\"'" : "\"") + replace_all(text, "\"", "\"\"") + '"';
}

std::string csv_cell(const Field& field) {
  if (const auto* const truth = std::get_if<bool>(&field.value)) return *truth ? "true" : "false";
  if (const auto* const integer = std::get_if<std::int64_t>(&field.value)) return std::to_string(*integer);
  if (const auto* const real = std::get_if<double>(&field.value)) return fmt::format("{:.9g}", *real);
  if (const auto* const list = std::get_if<std::vector<std::string>>(&field.value)) return csv_text(join(*list, " "));
  return csv_text(std::get<std::string>(field.value));
}

}  // namespace

Record counter_record(const LayerCounter& counter) {
  // Every record has every key, since a table takes its headings from the first.
  const OverlayCounter overlay = counter.overlay.value_or(OverlayCounter());
  return {{"layers", counter.layers},
          {"op", counter.op},
          {"kernel", counter.kernel},
          {"device", counter.device},
          {"macs", counter.macs},
          {"time_ms", to_milliseconds(counter.time)},
          {"cycles", overlay.cycles},
          {"dram_bytes", overlay.dram_bytes},
          {"time_from", counter.overlay ? overlay.cycles_from : "host"}};
}

std::string to_json(const Record& record) {
  return json_of(record).dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_csv(const Record& record) {
  std::string text;
  for (const Field& field : record) {
    if (const auto* const section = std::get_if<Record>(&field.value)) {
      text += field.name + '\n' + to_csv(*section) + '\n';
    } else if (const auto* const rows = std::get_if<std::vector<Record>>(&field.value)) {
      text += field.name + '\n' + to_csv(*rows) + '\n';
    } else {
      text += field.name + ';' + csv_cell(field) + '\n';
    }
  }
  return text;
}

std::string to_csv(const std::vector<Record>& rows) {
  std::string text;
  for (const Record& row : rows) {
    std::vector<std::string> names;
    std::vector<std::string> cells;
    for (const Field& field : row) {
      names.push_back(field.name);
      cells.push_back(csv_cell(field));
    }
    if (text.empty()) text = join(names, ";") + '\n';
    text += join(cells, ";") + '\n';
  }
  return text;
}

}  // namespace tercet::apps
