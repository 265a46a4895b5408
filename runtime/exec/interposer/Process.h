// What the interposer keeps for the whole process. None of it is ever destroyed, because programs
// launch kernels and unload modules while they exit.
#pragma once

#include "runtime/exec/Ledger.h"
#include "runtime/exec/Settings.h"

namespace resass::exec {

const Settings &settings();
Ledger &ledger();

/// Once for each text in a run.
void warn(const std::string &text) noexcept;

/// A warning that fails the run under `--require`.
void warnOfLostLaunch(const std::string &text) noexcept;

/// Bookkeeping that fails must not take the program with it.
template <typename Action>
void shielded(const Action &action) {
  try {
    action();
  } catch (const std::exception &error) {
    warn(error.what());
  }
}

} // namespace resass::exec
