#pragma once

#include "plugins/fpga_dla/board/addresses.hpp"
#include "plugins/fpga_dla/board/etherbone.hpp"

namespace tercet::fpga {

/// A board's registers and memory, for one program at a time. Each write is carried out once, whichever datagrams are
/// lost or repeated. Any failure ends the claim.
class BoardLink {
 public:
  explicit BoardLink(const std::string& address) : bus_(address) {}
  BoardLink(const BoardLink&) = delete;
  BoardLink& operator=(const BoardLink&) = delete;
  ~BoardLink() { release(); }

  std::string ip_address() const { return bus_.ip_address(); }
  /// Of the overlay that the board holds. Needs no claim. Throws if it holds another design.
  std::uint32_t architecture_hash();
  /// Takes the board from any program that has left it idle for a second. Throws if it is in use.
  void claim();
  /// Whether the claim still stands. If so, it counts as use.
  bool renew();
  /// As far as is known, without asking the board.
  bool is_claimed() const { return token_ != 0; }
  /// Throws nothing, even if the board is lost.
  void release();

  // These need the claim, and throw if it turns out to be lost. Addresses count bytes, and are multiples of 4.
  std::vector<std::uint32_t> read(std::vector<std::uint32_t> addresses);
  void write(std::uint32_t address, std::uint32_t value);
  std::uint32_t read(BoardRegister name) { return read({address_of(name)}).front(); }
  void write(BoardRegister name, std::uint32_t value) { write(address_of(name), value); }
  void read_memory(std::uint32_t address, std::span<std::byte> bytes);
  void write_memory(std::uint32_t address, std::span<const std::byte> bytes);

 private:
  void post_register(std::uint32_t address, std::uint32_t value) const;
  /// Needs no claim.
  std::vector<std::uint32_t> peek(const std::vector<std::uint32_t>& addresses);
  [[noreturn]] void fail_to_write();

  Etherbone bus_;
  /// What this link wrote to `owner`, or 0.
  std::uint32_t token_ = 0;
  std::uint32_t ticket_ = 0;
};

}  // namespace tercet::fpga
