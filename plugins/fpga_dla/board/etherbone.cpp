#include "plugins/fpga_dla/board/etherbone.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <system_error>

#include "plugins/fpga_dla/board/addresses.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

using namespace std::chrono_literals;

/// The magic number, version 1, and 32-bit addresses and words.
constexpr std::uint32_t packet_header = 0x4E6F'1044;
/// A record's header is its flags, its byte enables, and how many words it writes and reads.
constexpr std::uint32_t all_bytes = 0x000F'0000;
constexpr int write_count_shift = 8;
/// The packet's header with its padding, the record's header, and the base address.
constexpr std::size_t header_words = 4;
using Datagram = std::array<std::uint32_t, header_words + 256>;

constexpr auto shortest_wait = 5ms;
constexpr auto longest_wait = 250ms;
constexpr auto longest_silence = 5s;

sockaddr_in resolve(const std::string& address) {
  const std::size_t colon = address.find(':');
  std::uint16_t port = default_port;
  if (colon != std::string::npos) {
    const char* const end = address.data() + address.size();
    const auto [stop, error] = std::from_chars(address.data() + colon + 1, end, port);
    if (error != std::errc() || stop != end || port == 0) fail("the port must be a number from 1 to 65535");
  }
  if (colon == 0) fail("the address has no host");
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.substr(0, colon).c_str(), nullptr, &wanted, &found)) {
    fail("cannot find the host: {}", gai_strerror(error));
  }
  sockaddr_in result = *reinterpret_cast<const sockaddr_in*>(found->ai_addr);
  freeaddrinfo(found);
  result.sin_port = htons(port);
  return result;
}

}  // namespace

Etherbone::Etherbone(const std::string& address) {
  const sockaddr_in board = resolve(address);
  std::array<char, INET_ADDRSTRLEN> dotted{};
  ip_address_ = inet_ntop(AF_INET, &board.sin_addr, dotted.data(), dotted.size());
  socket_ = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (socket_ < 0 || connect(socket_, reinterpret_cast<const sockaddr*>(&board), sizeof board) != 0) {
    const int error = errno;
    close(socket_);
    fail("cannot open a connection: {}", std::generic_category().message(error));
  }
}

Etherbone::~Etherbone() { close(socket_); }

void Etherbone::post(std::uint32_t address, std::span<const std::uint32_t> words) const {
  send(words.size() << write_count_shift, address, words);
}

std::vector<std::uint32_t> Etherbone::read(std::span<const std::uint32_t> addresses) {
  const std::uint32_t first_tag = next_tag_;
  std::vector<Clock::time_point> sent;
  Clock::duration wait = std::clamp<Clock::duration>(2 * round_trip_, shortest_wait, longest_wait);
  // The waits are added up, not timed, so that a host that was suspended does not give up on waking.
  for (Clock::duration waited{}; waited < longest_silence; waited += wait) {
    if (!sent.empty()) wait = std::min<Clock::duration>(2 * wait, longest_wait);
    sent.push_back(Clock::now());
    send(addresses.size(), next_tag_++, addresses);
    while (auto answer = receive(addresses.size(), sent.back() + wait)) {
      const std::uint32_t attempt = answer->front() - first_tag;
      if (attempt >= sent.size()) continue;
      round_trip_ = std::max(Clock::now() - sent[attempt], round_trip_ * 3 / 4);
      answer->erase(answer->begin());
      return std::move(*answer);
    }
  }
  fail("no answer came in {} s. Check the board's power, its cable and its address, and that its bitstream is loaded",
       longest_silence.count());
}

void Etherbone::send(std::uint32_t counts, std::uint32_t base, std::span<const std::uint32_t> words) const {
  Datagram datagram{packet_header, 0, all_bytes | counts, base};
  const auto used = std::span(datagram).first(header_words + words.size());
  std::ranges::copy(words, used.begin() + header_words);
  for (std::uint32_t& word : used) word = htonl(word);
  // A failure here, such as a link that is down, is one more lost datagram.
  ::send(socket_, used.data(), used.size_bytes(), 0);
}

std::optional<std::vector<std::uint32_t>> Etherbone::receive(std::size_t count, Clock::time_point deadline) const {
  for (Clock::time_point now = Clock::now(); now < deadline; now = Clock::now()) {
    pollfd waiting{.fd = socket_, .events = POLLIN};
    if (poll(&waiting, 1, std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count()) <= 0) continue;
    Datagram datagram{};
    const auto used = std::span(datagram).first(header_words + count);
    if (recv(socket_, datagram.data(), sizeof datagram, MSG_DONTWAIT) != static_cast<ssize_t>(used.size_bytes())) {
      continue;
    }
    for (std::uint32_t& word : used) word = ntohl(word);
    if (used[0] == packet_header && used[2] == (all_bytes | count << write_count_shift)) {
      return std::vector(used.begin() + header_words - 1, used.end());
    }
  }
  return std::nullopt;
}

}  // namespace tercet::fpga
