#include "src/cli/progress.hpp"

#include <chrono>

namespace scanify {

ProgressLine::ProgressLine(std::ostream& terminal)
    : thread_([this, &terminal](const std::stop_token& stop) { show_until(stop, terminal); }) {}

void ProgressLine::update(std::string_view stage, double fraction) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  fraction_ = fraction;
}

void ProgressLine::show_until(const std::stop_token& stop, std::ostream& terminal) {
  constexpr int kTicksPerSecond = 5;
  constexpr std::string_view kClearLine = "\r\x1b[K";
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  int ticks = 0;
  while (!sleeper.wait_for(lock, stop, std::chrono::milliseconds(1000 / kTicksPerSecond),
                           [&] { return stop.stop_requested(); })) {
    if (++ticks < kTicksPerSecond) continue;
    terminal << kClearLine << stage_;
    if (fraction_ > 0) terminal << ' ' << static_cast<int>(100 * fraction_) << '%';
    terminal << " (" << ticks / kTicksPerSecond << " s)" << std::flush;
  }
  if (ticks >= kTicksPerSecond) terminal << kClearLine << std::flush;
}

}  // namespace scanify
