// resass-probe: the side of the model checks that needs no MLIR, and so can go to a GPU host.

#include "support/OutputFiles.h"
#include "tests/models/Commands.h"

#include <iostream>

using namespace resass;
using namespace resass::probe;

constexpr const char *usage = R"(usage:
  resass-probe choose LIBRARY... > SAMPLE       probes for their forms and the description's
  resass-probe record SAMPLE SCALE > RECORDING  runs them; exits with 77 without a Hopper GPU
  resass-probe cubin SAMPLE TEXT > CUBIN        the first probe whose instruction begins with TEXT
)";

static int runCommand(const std::vector<std::string> &args) {
  std::string command = args.empty() ? "" : args[0];
  if (command == "choose") {
    choose(std::span(args).subspan(1)).write("-");
    return 0;
  }
  if (command == "record" && args.size() == 3) {
    char *end = nullptr;
    long scale = std::strtol(args[2].c_str(), &end, 10);
    if (*end || scale < 1 || scale > 256)
      throw InputError("SCALE is a number from 1 to 256");
    if (record(Sample::read(args[1]), scale))
      return 0;
    std::cerr << "skipped: there is no Hopper GPU\n";
    return 77;
  }
  if (command != "cubin" || args.size() != 3)
    throw InputError(usage);
  for (const Sample::Entry &entry : Sample::read(args[1]).entries) {
    if (Probe probe(entry.word); probe.text.starts_with(args[2])) {
      writeFiles({{"-", buildCubin(probe)}});
      return 0;
    }
  }
  throw InputError("no probe begins with " + args[2]);
}

int main(int argc, char **argv) {
  try {
    return runCommand({argv + 1, argv + argc});
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
