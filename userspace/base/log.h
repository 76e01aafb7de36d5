// Progress and errors, on standard error.
#pragma once

#include <string_view>

namespace livebytes {

// Prints one line, made safe for a terminal.
void log_line(std::string_view message);

// Prints whole lines, which must be safe already. Returns false if they were dropped.
bool log_lines(const std::string& lines);

// While one lives, a thread prints the lines, so that no caller waits for a full pipe or a stopped terminal. Past a
// bound, waiting lines are counted rather than kept. Make it, and end it, while no other thread logs.
class BackgroundLog {
 public:
  BackgroundLog();
  BackgroundLog(const BackgroundLog&) = delete;
  BackgroundLog& operator=(const BackgroundLog&) = delete;
  // Gives the lines that still wait a moment, and then leaves them.
  ~BackgroundLog();
};

// Readable while no line waits to be printed; -1 without a BackgroundLog.
int log_drained_fd();
// Waits a moment for that, so that other output follows the lines logged before it.
void let_log_drain();

void set_verbose(bool verbose);
bool is_verbose();

}  // namespace livebytes
