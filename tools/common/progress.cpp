#include "tools/common/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "tools/common/clock.hpp"
#include "tools/common/terminal.hpp"

namespace tercet::apps {
namespace {

constexpr std::chrono::milliseconds first_delay{400};
constexpr std::chrono::milliseconds frame_time{125};
constexpr int bar_width = 30;
constexpr const char* wipe_line = "\r\x1b[K";

bool at_terminal() {
  const char* const kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string filled_bar(double share) {
  share = std::clamp(share, 0.0, 1.0);
  const std::string filled(static_cast<std::size_t>(share * bar_width), '#');
  return fmt::format("[{:<{}}] {:3.0f}%", filled, bar_width, share * 100);
}

std::string bouncing_bar(int frame) {
  constexpr int travel = bar_width - 3;
  const std::string lead(travel - std::abs(frame % (2 * travel) - travel), ' ');
  return fmt::format("[{:<{}}]", lead + "###", bar_width);
}

}  // namespace

class Progress::Painter {
 public:
  Painter(std::string label, std::function<double()> share)
      : label_(std::move(label)), share_(std::move(share)), thread_([this] { paint(); }) {}

  ~Painter() {
    {
      const std::lock_guard lock(mutex_);
      finished_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

 private:
  void paint() {
    const auto start = Clock::now();
    std::unique_lock lock(mutex_);
    int frame = 0;
    while (!wake_.wait_for(lock, frame == 0 ? first_delay : frame_time, [this] { return finished_; })) {
      const std::string bar = share_ ? filled_bar(share_()) : bouncing_bar(frame);
      const std::string line = fmt::format("{} {} {:.0f} s", printable(label_), bar, milliseconds_since(start) / 1000);
      // A line that wraps could not be drawn over.
      std::fputs(fmt::format("{}{:.{}}", wipe_line, line, terminal_width() - 1).c_str(), stderr);
      ++frame;
    }
    if (frame > 0) std::fputs(wipe_line, stderr);
  }

  std::string label_;
  std::function<double()> share_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool finished_ = false;
  std::thread thread_;
};

Progress::Progress(std::string label, std::function<double()> share) {
  if (at_terminal()) painter_ = std::make_unique<Painter>(std::move(label), std::move(share));
}

Progress::~Progress() = default;

}  // namespace tercet::apps
