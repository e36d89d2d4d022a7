#include "plugins/fpga_dla/board/board_driver.hpp"

#include <optional>

#include "plugins/fpga_dla/board/calibration.hpp"
#include "plugins/fpga_dla/driver/device_memory.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::fpga {
namespace {

class BoardDriver final : public Driver {
 public:
  BoardDriver(const Architecture& architecture, const std::string& address, BitstreamLoader load)
      : name_("the board at '" + address + "'"),
        hash_(architecture.hash()),
        memory_bytes_(architecture.memory_bytes()),
        load_(std::move(load)) {
    naming_the_board([&] { link_.emplace(address); });
  }

  bool acquire() override {
    bool kept = false;
    naming_the_board([&] {
      kept = link_->renew();
      if (!kept) start();
    });
    return kept;
  }

  std::uint32_t read_register(Register name) override {
    std::uint32_t value = 0;
    naming_the_board([&] { value = link_->read({address_of(name)}).front(); });
    return value;
  }

  void write_register(Register name, std::uint32_t value) override {
    naming_the_board([&] { link_->write(address_of(name), value); });
  }

  void write_memory(std::uint64_t address, std::span<const std::byte> bytes) override {
    check_range(address, bytes.size());
    naming_the_board([&] { link_->write_memory(address, bytes); });
  }

  void read_memory(std::uint64_t address, std::span<std::byte> bytes) override {
    check_range(address, bytes.size());
    naming_the_board([&] { link_->read_memory(address, bytes); });
  }

  bool wait_for_interrupt(std::uint64_t cycle_limit) override {
    const std::vector state{address_of(BoardRegister::cycles), address_of(BoardRegister::interrupt)};
    std::vector<std::uint32_t> seen;
    naming_the_board([&] {
      seen = link_->read(state);
      for (std::uint64_t waited = 0; seen[1] == 0 && waited < cycle_limit;) {
        const std::uint32_t earlier = seen[0];
        seen = link_->read(state);
        waited += seen[0] - earlier;
      }
    });
    return seen[1] != 0;
  }

  /// A board that was lost is reset when it is next acquired.
  void reset() override {
    if (link_->is_claimed()) naming_the_board([&] { link_->write(BoardRegister::reset, 1); });
  }

 private:
  template <typename Action>
  void naming_the_board(const Action& action) const {
    try {
      action();
    } catch (...) {
      rethrow_with_context(name_);
    }
  }

  /// The claim keeps the loader off a board that another program is using.
  void reconfigure(std::uint32_t held) {
    if (!load_) {
      fail(
          "the image has the architecture {:08x}, but the board's is {:08x}. Choose the board's image with --image, or "
          "load this one with 'tercet overlay program'. To let Tercet do that, list the board as ADDRESS@ecpix5",
          hash_, held);
    }
    link_->claim();
    try {
      load_(link_->ip_address());
    } catch (...) {
      link_->release();
      throw;
    }
    const std::uint32_t loaded = hash_after_loading();
    link_->release();
    if (loaded != hash_) {
      fail("it has the architecture {:08x} after {:08x} was loaded. Check that the USB cable goes to this board",
           loaded, hash_);
    }
  }

  /// Ethernet takes some seconds to come up again.
  std::uint32_t hash_after_loading() {
    constexpr int attempts = 3;
    for (int attempt = 1;; ++attempt) {
      try {
        return link_->architecture_hash();
      } catch (const Error&) {
        if (attempt == attempts) throw;
      }
    }
  }

  void start() {
    if (const std::uint32_t held = link_->architecture_hash(); held != hash_) reconfigure(held);
    link_->claim();
    try {
      link_->write(BoardRegister::reset, 1);
      calibrate_memory(*link_);
    } catch (...) {
      link_->release();
      throw;
    }
  }

  void check_range(std::uint64_t address, std::uint64_t size) const {
    check_within_memory(address, size, memory_bytes_);
    if (address % 4 != 0 || size % 4 != 0) fail("a board's memory takes only whole words of 4 bytes");
  }

  std::string name_;
  std::uint32_t hash_;
  std::uint64_t memory_bytes_;
  BitstreamLoader load_;
  std::optional<BoardLink> link_;
};

}  // namespace

std::unique_ptr<Driver> make_board_driver(const Architecture& architecture, const std::string& address,
                                          BitstreamLoader load) {
  return std::make_unique<BoardDriver>(architecture, address, std::move(load));
}

}  // namespace tercet::fpga
