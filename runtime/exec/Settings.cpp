#include "runtime/exec/Settings.h"

#include <cstdlib>

using namespace resass::exec;

static std::string readVariable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

static void writeVariable(const char *name, const std::string &value) {
  value.empty() ? unsetenv(name) : setenv(name, value.c_str(), /*overwrite=*/1);
}

Settings Settings::fromEnvironment() {
  return {
      readVariable("RESASS_EXEC_RECORD"),
      readVariable("RESASS_EXEC_USE"),
      readVariable("RESASS_EXEC_LEDGER"),
      readVariable("RESASS_EXEC_REQUIRE") == "1",
      static_cast<unsigned>(std::strtoul(readVariable("RESASS_EXEC_CHECK").c_str(), nullptr, 10)),
      readVariable("RESASS_EXEC_PORT"),
      readVariable("RESASS_EXEC_PORTER")};
}

void Settings::putInEnvironment() const {
  writeVariable("RESASS_EXEC_RECORD", recordFolder);
  writeVariable("RESASS_EXEC_USE", useFolder);
  writeVariable("RESASS_EXEC_LEDGER", ledgerPath);
  writeVariable("RESASS_EXEC_REQUIRE", require ? "1" : "");
  writeVariable("RESASS_EXEC_CHECK", checks ? std::to_string(checks) : "");
  writeVariable("RESASS_EXEC_PORT", portFolder);
  writeVariable("RESASS_EXEC_PORTER", porter);
}
