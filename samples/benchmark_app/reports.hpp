#pragma once

#include <filesystem>
#include <vector>

#include "samples/benchmark_app/measurement.hpp"

// The page, the trace, and the files of -report_type. Those are named and keyed as OpenVINO's; with several devices,
// their names end in _1, _2 and so on.
namespace tercet::apps {

/// The files that `write_reports` writes.
std::vector<std::filesystem::path> report_paths(const Settings& settings);
/// Writes all of them or none.
void write_reports(const Settings& settings, const std::vector<Measurement>& results);

}  // namespace tercet::apps
