#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tercet/layer_counter.hpp"

// Reports as plain data, which become JSON or CSV.
namespace tercet::apps {

struct Field;
using Record = std::vector<Field>;

struct Field {
  std::string name;
  std::variant<std::string, bool, std::int64_t, double, std::vector<std::string>, Record, std::vector<Record>> value;
};

/// The keys `layers`, `op`, `kernel`, `device`, `macs`, `time_ms` and `time_from`, and the overlay's `cycles` and
/// `dram_bytes`.
Record counter_record(const LayerCounter& counter);

std::string to_json(const Record& record);

/// With semicolons, as OpenVINO's reports have. A line holds a name and its value; a nested record is a section
/// under its name, and a list of records a table. Text that a spreadsheet would run gets an apostrophe in front.
std::string to_csv(const Record& record);
/// A table with the first record's names as headings.
std::string to_csv(const std::vector<Record>& rows);

}  // namespace tercet::apps
