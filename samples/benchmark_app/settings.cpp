#include "samples/benchmark_app/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "samples/benchmark_app/foreign_flags.hpp"
#include "tercet/error.hpp"
#include "tercet/exported_model.hpp"
#include "tools/common/preprocess_flags.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

constexpr double default_seconds = 10;
constexpr double max_seconds = 1e7;
constexpr int max_int = std::numeric_limits<int>::max();

int to_streams(const std::string& text) { return lower_case(text) == "auto" ? 0 : parse_integer(text, 0, max_threads); }

/// `check` throws for a bad value.
Setter per_device(PerDevice& target, const Setter& check) {
  return [&target, check](const std::string& text) {
    for (const std::string& item : split(text, ',')) {
      const std::size_t colon = item.rfind(':');
      const std::string device = colon == std::string::npos ? "" : lower_case(item.substr(0, colon));
      check(target[std::string(trimmed(device))] = item.substr(colon + 1));
    }
  };
}

std::string value_for(const PerDevice& values, const std::string& device, const std::string& absent) {
  for (const std::string& key : {lower_case(device), std::string()}) {
    if (values.contains(key)) return values.at(key);
  }
  return absent;
}

/// A value for a device that is not run would be ignored without a word.
void check_devices(const PerDevice& values, const std::vector<std::string>& devices, std::string_view option) {
  for (const auto& value : values) {
    const auto is_named = [&value](const std::string& device) { return lower_case(device) == value.first; };
    if (!value.first.empty() && std::ranges::none_of(devices, is_named)) {
      throw Error(fmt::format("{} names the device '{}', which no -d selects", option, value.first));
    }
  }
}

std::vector<Option> model_options(Settings& settings) {
  return {{{"-m", "--path_to_model"},
           "FILE",
           "A model's file, or a SavedModel's folder",
           into(settings.model.path),
           Arity::required},
          {{"-d", "--target_device"},
           "DEVICE",
           "CPU by default; repeat it to compare devices",
           into(settings.devices),
           Arity::repeatable},
          {{"-b", "--batch_size"}, "N", "The first dimension of every input", into(settings.model.batch, 1, max_int)},
          {{"-shape"}, "'A[1,?],B[1,8]'", "Reshapes the model; ? is an unknown size", into(settings.model.read.inputs)},
          {{"-data_shape"},
           "'A[1,8][1,16]'",
           "Shapes of the data where the model's are unknown; several are cycled",
           [&settings](const std::string& text) { settings.data_shapes = parse_named_shapes(text); }}};
}

std::vector<Option> running_options(Settings& settings) {
  const auto set_seconds = [&settings](const std::string& text) {
    settings.seconds = parse_real(text);
    if (settings.seconds <= 0 || settings.seconds > max_seconds) {
      throw Error(fmt::format("'{}' is not above 0 and at most {} seconds", text, max_seconds));
    }
  };
  const auto set_rate = [&settings](const std::string& text) {
    settings.max_rate = parse_real(text);
    if (settings.max_rate != 0 && settings.max_rate < 1 / max_seconds)
      throw Error(fmt::format("'{}' is too low", text));
  };
  return {{{"-t", "--time"}, "SECONDS", "How long to run; 10 unless -niter is given", set_seconds},
          {{"-niter", "--number_iterations"},
           "N",
           "How many inferences to time; 0 only compiles",
           into(settings.iterations, 0, max_int)},
          {{"-max_irate", "--maximum_inference_rate"}, "FPS", "The most frames to start in a second", set_rate},
          {{"-hint", "--perf_hint"},
           "HINT",
           "latency, or throughput (the default, unless -api is sync)",
           one_of(settings.hint, {"latency", "throughput", "tput", "cumulative_throughput", "ctput", "none"})},
          {{"-api", "--api_type"},
           "API",
           "sync or async; the latency hint means sync",
           one_of(settings.api, {"sync", "async"})},
          {{"-nireq", "--number_infer_requests"},
           "N",
           "Requests in flight with the async API",
           into(settings.requests, 0, max_threads)},
          {{"-nstreams", "--number_streams"},
           "[DEVICE:]N,...",
           "Requests that run at the same time",
           per_device(settings.streams, to_streams)},
          {{"-nthreads", "--number_threads"},
           "N",
           "The most threads to use",
           into(settings.compile.rest.threads, 0, max_threads)},
          {{"-infer_precision"},
           "[DEVICE:]P,...",
           "The device's arithmetic; f32 by default",
           per_device(settings.precision, to_precision)}};
}

std::vector<Option> reporting_options(Settings& settings) {
  return {
      {{"-latency_percentile"}, "P", "Printed in place of the median", into(settings.percentile, 1, 100)},
      {{"-pc", "--perf_counts"}, "", "Prints the time of each kernel", into(settings.print_counters), Arity::truth},
      {{"-pcsort", "--perf_counts_sort"},
       "ORDER",
       "As -pc; sort and simple_sort put the slowest first",
       one_of(settings.counter_order, {"no_sort", "sort", "simple_sort"})},
      {{"-html"}, "FILE", "Writes one page with the devices, the latencies and each layer's time", into(settings.html)},
      {{"-trace"}, "FILE", "Writes the first inferences as a Chrome trace", into(settings.trace)},
      {{"-report_type"},
       "TYPE",
       "Writes reports: no_counters, average_counters or detailed_counters",
       one_of(settings.report_type, {"no_counters", "average_counters", "detailed_counters"})},
      {{"-report_folder"}, "FOLDER", "Where reports go; the current one by default", into(settings.report_folder)},
      {{"-json_stats"}, "", "Writes reports as JSON, not CSV", into(settings.json_stats), Arity::truth}};
}

}  // namespace

std::vector<Option> Settings::options() {
  return concatenated({model_options(*this), source_options(model), input_options(inputs),
                       frame_options(model.preprocessing), running_options(*this), compile.common_options(),
                       compile.bound_options(), reporting_options(*this), foreign_flags(notes)});
}

void Settings::complete() {
  if (model.preprocessing) move_into_model(inputs.pictures, model.preprocessing);
  print_counters = print_counters || !counter_order.empty();
  const std::optional<ExportSettings> exported = read_export_settings(model.path);
  if (devices.empty()) devices = {exported ? exported->device : "CPU"};
  if (exported && hint.empty() && requests <= 1)
    hint = exported->options.hint == Hint::latency ? "latency" : "throughput";
  if (seconds == 0 && iterations < 0) seconds = default_seconds;
  const bool follows_api = hint.empty() || hint == "none";
  hint = hint == "latency" || (follows_api && is_sync()) ? "latency" : "throughput";
  if (api.empty()) api = hint == "latency" ? "sync" : "async";
  if (is_sync() && requests > 1) throw Error("the sync API runs one request at a time; add -api async, or drop -nireq");
  if (report_type.empty() && (json_stats || !report_folder.empty())) report_type = "no_counters";
  check_devices(streams, devices, "-nstreams");
  check_devices(precision, devices, "-infer_precision");
}

CompileJob Settings::job(const std::string& device) const {
  CompileFlags flags = compile;
  flags.hint = hint == "latency" ? Hint::latency : Hint::throughput;
  if (const std::string name = value_for(precision, device, ""); !name.empty()) flags.precision = to_precision(name);
  flags.rest.streams = to_streams(value_for(streams, device, "auto"));
  flags.rest.profiling = print_counters || reports_counters() || !html.empty() || !trace.empty();
  // The devices that HETERO is compared with have no layers to give away.
  if (devices.size() > 1 && !is_hetero(device)) flags.rest.affinity.clear();
  return flags.job(model, device);
}

}  // namespace tercet::apps
