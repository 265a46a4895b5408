#include "runtime/exec/Settings.h"

#include <cstdlib>

using namespace resass::exec;

static constexpr std::pair<const char *, std::string Settings::*> pathVariables[] = {
    {"RESASS_EXEC_RECORD", &Settings::recordFolder},
    {"RESASS_EXEC_USE", &Settings::useFolder},
    {"RESASS_EXEC_LEDGER", &Settings::ledgerPath},
    {"RESASS_EXEC_CACHE", &Settings::cacheFolder},
    {"RESASS_EXEC_CONVERTER", &Settings::converter}};
static constexpr std::pair<const char *, bool Settings::*> flagVariables[] = {
    {"RESASS_EXEC_CONVERT", &Settings::converts},
    {"RESASS_EXEC_COMPARE", &Settings::compares},
    {"RESASS_EXEC_PORT", &Settings::ports},
    {"RESASS_EXEC_REQUIRE", &Settings::require},
    {"RESASS_EXEC_READ_CLOSED", &Settings::readsClosed}};
static constexpr const char *checksVariable = "RESASS_EXEC_CHECK";

static std::string readVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

static void writeVariable(const char *name, const std::string &value) {
  value.empty() ? unsetenv(name) : setenv(name, value.c_str(), /*overwrite=*/1);
}

Settings Settings::fromEnvironment() {
  Settings settings;
  for (auto [name, path] : pathVariables)
    settings.*path = readVariable(name);
  for (auto [name, flag] : flagVariables)
    settings.*flag = readVariable(name) == "1";
  settings.checks = std::strtoul(readVariable(checksVariable).c_str(), nullptr, 10);
  return settings;
}

void Settings::putInEnvironment() const {
  for (auto [name, path] : pathVariables)
    writeVariable(name, this->*path);
  for (auto [name, flag] : flagVariables)
    writeVariable(name, this->*flag ? "1" : "");
  writeVariable(checksVariable, checks ? std::to_string(checks) : "");
}
