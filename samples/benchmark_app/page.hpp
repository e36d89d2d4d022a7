#pragma once

#include "samples/benchmark_app/measurement.hpp"

namespace tercet::apps {

/// One HTML page, with no script and nothing to fetch.
std::string html_page(const Settings& settings, const std::vector<Measurement>& results);

}  // namespace tercet::apps
