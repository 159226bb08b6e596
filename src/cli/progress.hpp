#pragma once

#include <condition_variable>
#include <mutex>
#include <ostream>
#include <string>
#include <thread>

namespace scanify {

/// Once a run has lasted a second, shows how far it is on one line, which goes again when the run ends.
class ProgressLine {
 public:
  explicit ProgressLine(std::ostream& terminal);

  void update(std::string_view stage, double fraction);

 private:
  void show_until(const std::stop_token& stop, std::ostream& terminal);

  std::mutex mutex_;
  std::string stage_;
  double fraction_ = 0;
  std::jthread thread_;  // Last, so that it stops first.
};

}  // namespace scanify
