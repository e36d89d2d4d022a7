#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tercet::fpga {

/// Reads and writes 32-bit words of a remote bus, by Etherbone over UDP, with one record in a datagram.
class Etherbone {
 public:
  /// `address` is HOST or HOST:PORT, in IPv4. Sends nothing.
  explicit Etherbone(const std::string& address);
  Etherbone(const Etherbone&) = delete;
  Etherbone& operator=(const Etherbone&) = delete;
  ~Etherbone();

  /// In dotted form.
  const std::string& ip_address() const { return ip_address_; }

  /// Writes at most 255 words, from `address` up. Nothing tells whether they arrive.
  void post(std::uint32_t address, std::span<const std::uint32_t> words) const;

  /// Reads at most 255 addresses. It asks until it is answered, and throws after five seconds of silence.
  std::vector<std::uint32_t> read(std::span<const std::uint32_t> addresses);

 private:
  using Clock = std::chrono::steady_clock;

  void send(std::uint32_t counts, std::uint32_t base, std::span<const std::uint32_t> words) const;
  /// The next answer of `count` words to come before `deadline`: its tag, then the words.
  std::optional<std::vector<std::uint32_t>> receive(std::size_t count, Clock::time_point deadline) const;

  std::string ip_address_;
  int socket_ = -1;
  /// Every request gets a new one, as its return address.
  std::uint32_t next_tag_ = 0;
  /// The longest of the recent round trips.
  Clock::duration round_trip_{};
};

}  // namespace tercet::fpga
