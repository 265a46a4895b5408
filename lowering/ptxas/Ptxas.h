// Runs NVIDIA's assembler, and reads what it says about each function.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace resass::lowering {

struct FunctionReport {
  int registers = 0;
  unsigned spillBytes = 0;
  /// What else would make the code slow or keep it from running; empty if nothing is wrong.
  std::string flaw;
};

struct Assembled {
  std::vector<uint8_t> cubin;
  std::string log;
  std::map<std::string, FunctionReport> functions;
};

/// Throws InputError if `ptxas` can't be run or rejects the code.
Assembled assemblePtx(const std::string &ptxas, const std::string &ptx,
                      const std::string &target = "sm_90a");

/// As in "13.0.88". Throws InputError if the program isn't ptxas.
std::string ptxasVersion(const std::string &ptxas);

} // namespace resass::lowering
