#include "plugins/fpga_dla/timing/bus_model.hpp"

#include <algorithm>
#include <limits>

#include "plugins/fpga_dla/isa/architecture.hpp"

namespace tercet::fpga {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// What a long load has asked for and not yet got, on average.
constexpr double load_words_in_flight = reads_in_flight + burst_words / 2.0;

}  // namespace

void BusModel::fetch(double delay, double words) {
  const Read fetch{now_ + delay + latency_, words, true};
  if (reads_.empty() || reads_.back().words <= load_words_in_flight) {
    reads_.push_back(fetch);
    return;
  }
  const Read rest{fetch.due, reads_.back().words - load_words_in_flight, false, reads_.back().pace};
  reads_.back().words = load_words_in_flight;
  reads_.insert(reads_.end(), {fetch, rest});
}

void BusModel::load(double delay, double words, double cycles) {
  reads_.push_back({now_ + delay + latency_, words, false, words / cycles});
}

void BusModel::write(double first_delay, double last_delay, double words) {
  first_write_ = now_ + first_delay;
  last_write_ = now_ + last_delay;
  unwritten_ = words;
}

void BusModel::step(double limit) {
  const bool reads = !reads_.empty() && reads_.front().due <= now_;
  const bool writes = unwritten_ > 0 && first_write_ <= now_;
  const double wanted = unwritten_ / std::max(last_write_ - now_, unwritten_);
  const double pace = reads ? reads_.front().pace : 0;
  const double write_rate = writes ? std::min(wanted, std::max(0.5, 1 - pace)) : 0;
  const double read_rate = std::min(pace, 1 - write_rate);
  double read_event = reads_.empty() ? never : reads_.front().due;
  if (reads) read_event = now_ + reads_.front().words / read_rate;
  double write_event = unwritten_ > 0 ? first_write_ : never;
  if (writes) write_event = now_ + unwritten_ / write_rate;

  const double next = std::min({limit, read_event, write_event});
  if (reads) reads_.front().words -= (next - now_) * read_rate;
  unwritten_ -= (next - now_) * write_rate;
  now_ = next;
  if (reads && next == read_event) {
    (reads_.front().is_fetch ? fetch_end_ : load_end_) = now_;
    reads_.pop_front();
  }
  if (writes && (next == write_event || unwritten_ <= 0)) {
    unwritten_ = 0;
    write_end_ = now_ + latency_;
  }
}

bool BusModel::is_reading(bool fetch) const {
  return std::ranges::any_of(reads_, [&](const Read& read) { return read.is_fetch == fetch; });
}

void BusModel::run_until(double time) {
  while (now_ < time) step(time);
}

double BusModel::fetch_end() {
  while (is_reading(true)) step(never);
  return fetch_end_;
}

double BusModel::load_end() {
  while (is_reading(false)) step(never);
  return load_end_;
}

double BusModel::write_end() {
  while (unwritten_ > 0) step(never);
  return write_end_;
}

}  // namespace tercet::fpga
