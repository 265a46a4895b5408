#include "runtime/exec/interposer/Process.h"

using namespace resass;
using namespace resass::exec;

const Settings &exec::settings() {
  static const auto *const read = new Settings(Settings::fromEnvironment());
  return *read;
}

/// Before the program can change its environment or its folder.
[[gnu::constructor]] static void readSettingsEarly() { settings(); }

Ledger &exec::ledger() {
  static auto *const opened = new Ledger(settings().ledgerPath);
  return *opened;
}

void exec::warn(const std::string &text) noexcept try {
  ledger().sayOnce("warning", text);
} catch (const std::exception &) {
  std::fprintf(stderr, "resass-exec: warning: %s\n", text.c_str());
}

void exec::warnOfLostLaunch(const std::string &text) noexcept {
  warn(text);
  if (settings().require)
    shielded([] { ledger().markFailed(); });
}
