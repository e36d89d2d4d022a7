#include "plugins/fpga_dla/board/board_link.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <thread>
#include <utility>

#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

constexpr std::chrono::seconds lease_time(1);
/// How often a write is sent in vain, while reads are answered, before the link is given up.
constexpr int most_attempts = 64;
constexpr std::size_t record_bytes = 4 * record_words;

}  // namespace

std::uint32_t BoardLink::architecture_hash() {
  const auto design = peek({address_of(BoardRegister::signature), address_of(Register::architecture)});
  if (design[0] != board_signature) {
    fail("it holds another design than this release's. Load one with 'tercet overlay program'");
  }
  return design[1];
}

void BoardLink::claim() {
  token_ = 0;
  const std::vector state{address_of(BoardRegister::ticket), address_of(BoardRegister::owner),
                          address_of(BoardRegister::renewals)};
  std::vector<std::uint32_t> seen = peek(state);
  if (seen[1] != 0) {
    std::this_thread::sleep_for(lease_time);
    const std::vector<std::uint32_t> earlier = std::exchange(seen, peek(state));
    if (seen[1] != 0 && seen != earlier) fail("another program is using it");
  }
  // Of two programs that claim at once, only one can spend this ticket.
  ticket_ = seen[0];
  const std::uint32_t token = std::random_device()() | 1;
  for (int attempt = 0; seen[0] == ticket_; ++attempt) {
    if (attempt == most_attempts) fail_to_write();
    post_register(address_of(BoardRegister::owner), token);
    seen = peek(state);
  }
  if (seen[1] != token) fail("another program is using it");
  ticket_ = seen[0];
  token_ = token;
}

bool BoardLink::renew() {
  if (is_claimed() && peek({address_of(BoardRegister::lease)}).front() != token_) token_ = 0;
  return is_claimed();
}

void BoardLink::release() {
  const std::uint32_t owner = address_of(BoardRegister::owner);
  try {
    for (int attempt = 0; is_claimed() && attempt < most_attempts; ++attempt) {
      post_register(owner, 0);
      const std::vector<std::uint32_t> seen = peek({owner, address_of(BoardRegister::ticket)});
      if (seen[0] != token_) break;
      ticket_ = seen[1];
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the lease on a board that cannot be reached runs out.
  }
  token_ = 0;
}

std::vector<std::uint32_t> BoardLink::read(std::vector<std::uint32_t> addresses) {
  addresses.push_back(address_of(BoardRegister::lease));
  std::vector<std::uint32_t> words = peek(addresses);
  if (words.back() != token_) {
    token_ = 0;
    fail("it was restarted, or another program took it, in the middle of a request");
  }
  words.pop_back();
  return words;
}

void BoardLink::write(std::uint32_t address, std::uint32_t value) {
  const std::uint32_t spent = ticket_;
  for (int attempt = 0; ticket_ == spent; ++attempt) {
    if (attempt == most_attempts) fail_to_write();
    post_register(address, value);
    ticket_ = read(BoardRegister::ticket);
  }
}

void BoardLink::read_memory(std::uint32_t address, std::span<std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += record_bytes) {
    std::vector<std::uint32_t> addresses(std::min(record_bytes, bytes.size() - done) / 4);
    for (std::size_t word = 0; word < addresses.size(); ++word) addresses[word] = address + done + 4 * word;
    std::memcpy(&bytes[done], read(addresses).data(), 4 * addresses.size());
  }
}

void BoardLink::write_memory(std::uint32_t address, std::span<const std::byte> bytes) {
  write(BoardRegister::next_write, address);
  std::array<std::uint32_t, record_words> record{};
  int attempts = 0;
  // The board takes words only in order, so `next_write` says how many have arrived.
  for (std::size_t done = 0; done < bytes.size();) {
    if (attempts++ == most_attempts) fail_to_write();
    const std::size_t end = std::min(bytes.size(), done + queued_records * record_bytes);
    for (std::size_t start = done; start < end; start += record_bytes) {
      const std::size_t size = std::min(record_bytes, end - start);
      std::memcpy(record.data(), &bytes[start], size);
      bus_.post(address + start, std::span(record).first(size / 4));
    }
    const std::size_t arrived = read(BoardRegister::next_write) - address;
    if (arrived != done) attempts = 0;
    done = arrived;
  }
}

void BoardLink::post_register(std::uint32_t address, std::uint32_t value) const {
  bus_.post(address | ticket_ << ticket_shift, {&value, 1});
}

std::vector<std::uint32_t> BoardLink::peek(const std::vector<std::uint32_t>& addresses) {
  try {
    return bus_.read(addresses);
  } catch (...) {
    token_ = 0;
    throw;
  }
}

void BoardLink::fail_to_write() {
  token_ = 0;
  fail("it answers reads, but {} writes in a row did not reach it", most_attempts);
}

}  // namespace tercet::fpga
