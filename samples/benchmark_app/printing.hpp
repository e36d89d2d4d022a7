#pragma once

#include <string_view>
#include <vector>

#include "samples/benchmark_app/measurement.hpp"

namespace tercet::apps {

inline constexpr std::string_view info_prefix = "[ INFO ] ";

/// Prints one line.
void info(std::string_view line);

/// The first-inference times, the tables that were asked for, and OpenVINO's closing lines.
void print_measurement(const Settings& settings, const Measurement& result);
/// The first few names.
std::string describe_layers(std::vector<std::string> layers);
/// Empty for none.
std::string format_rate(double gigaflops);

/// For a `Table`.
std::vector<std::string> comparison_headings();
std::vector<std::string> comparison_row(const Measurement& result, const Measurement& first);
/// One row for each device.
void print_comparison(const std::vector<Measurement>& results);

/// The largest relative L2 error among the outputs; infinite if their shapes differ.
double error_against(const Measurement& result, const Measurement& reference);

}  // namespace tercet::apps
