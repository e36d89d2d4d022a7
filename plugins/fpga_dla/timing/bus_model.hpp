#pragma once

#include <deque>

namespace tercet::fpga {

/// The memory bus as a flow of one word a cycle: reads are answered in order, and writes get up to half while reads
/// wait. At most one fetch, one load and one compute's writes are under way. Delays count from the present.
class BusModel {
 public:
  explicit BusModel(double latency) : latency_(latency) {}

  void fetch(double delay, double words);
  /// With the bus to itself, it takes `cycles`.
  void load(double delay, double words, double cycles);
  /// The words are produced evenly, from one delay to the other.
  void write(double first_delay, double last_delay, double words);

  void run_until(double time);
  /// Each runs on until the latest transfer of its kind has left the bus, and says when that transfer ends.
  double fetch_end();
  double load_end();
  double write_end();

 private:
  struct Read {
    double due;
    double words;
    bool is_fetch;
    /// The most words in a cycle.
    double pace = 1;
  };

  /// Runs until a rate changes, or until `limit`.
  void step(double limit);
  bool is_reading(bool fetch) const;

  double latency_;
  double now_ = 0;
  std::deque<Read> reads_;
  double unwritten_ = 0;
  double first_write_ = 0;
  double last_write_ = 0;
  double fetch_end_ = 0;
  double load_end_ = 0;
  double write_end_ = 0;
};

}  // namespace tercet::fpga
