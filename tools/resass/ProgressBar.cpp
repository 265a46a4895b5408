#include "tools/resass/ProgressBar.h"

#include <cstdio>
#include <string>
#include <unistd.h>
#include <utility>

void resass::cli::ProgressBar::update(size_t done, size_t total) {
  constexpr size_t cells = 20;
  bool isTerminal = isatty(STDERR_FILENO);
  if (!kept) {
    kept = done;
    if (done)
      std::fprintf(stderr, "resuming: %zu of %zu %s are done\n", done, total, units);
  }
  size_t filled = cells * done / total;
  if (std::exchange(shown, filled) == filled && !isTerminal)
    return;
  std::string bar = std::string(filled, '#') + std::string(cells - filled, '.'), left;
  std::chrono::duration<double> spent = std::chrono::steady_clock::now() - begin;
  if (done > *kept && done < total) {
    auto seconds = static_cast<size_t>(spent.count()) * (total - done) / (done - *kept);
    left = ", about " + std::to_string(seconds / 60 + 1) + " min left";
  }
  std::fprintf(stderr, "%s[%s] %zu of %zu%s%s", isTerminal ? "\r\033[K" : "", bar.c_str(), done,
               total, left.c_str(), isTerminal && done < total ? "" : "\n");
}
