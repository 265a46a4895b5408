#include "support/Streams.h"
#include "tools/resass/Command.h"

#include <CLI/CLI.hpp>
#include <cstdio>

using namespace resass;
using namespace resass::cli;

namespace {

enum ExitCode : uint8_t { Failed = 1, BadInput = 2, Declined = 3 };

struct CommandEntry {
  const char *name, *summary, *example;
  std::unique_ptr<Command> (*create)();
};

constexpr CommandEntry commands[] = {
    {"list", "List the kernels in a file", "list libflash.so --arch sm_90", createList},
    {"extract", "Write the cubin that holds a kernel",
     "extract libflash.so --kernel softmax -o softmax.cubin", createExtract},
    {"disasm", "Print machine code as text", "disasm softmax.cubin --control", createDisasm},
    {"lift", "Lift machine code to the sass dialect", "lift softmax.cubin -o softmax.mlir",
     createLift},
    {"assemble", "Turn the sass dialect back into a cubin", "assemble softmax.mlir -o edited.cubin",
     createAssemble},
    {"replace", "Put an edited cubin back into its file",
     "replace libflash.so --with edited.cubin -o edited.so", createReplace},
    {"recompile", "Compile the same program for another architecture",
     "recompile ampere.cubin --target sm_90 -o hopper.cubin", createRecompile},
    {"port", "Add code for another GPU to a library or a program",
     "port libold.so --target sm_90 -o libnew.so", createPort},
    {"explain", "Say what a kernel computes", "explain attention.cubin --kernel forward",
     createExplain},
    {"convert", "Rebuild attention or a matrix product for Hopper",
     "convert attention.cubin --kernel forward -o fast.cubin", createConvert},
    {"verify", "Run a kernel and its conversion on the CPU, and compare them",
     "verify attention.cubin fast.cubin", createVerify},
    {"diff", "Compare machine code by its structure", "diff before.so after.so --kernel softmax",
     createDiff},
    {"fit-costs", "Fit the costs of entry points to the tuner's times",
     "fit-costs d64-causal.times.json", createFitCosts},
};

class ParserOptions : public Options {
public:
  explicit ParserOptions(CLI::App &parser) : parser(parser) {}

  void required(const char *names, std::string &value, const char *help) override {
    parser.add_option(names, value, help)->required();
  }
  void option(const char *names, std::string &value, const char *help) override {
    parser.add_option(names, value, help);
  }
  void option(const char *names, std::optional<unsigned> &value, const char *help) override {
    parser.add_option_function<unsigned>(names, [&value](unsigned given) { value = given; }, help);
  }
  void choice(const char *names, std::string &value, std::vector<std::string> choices,
              const char *help) override {
    parser.add_option(names, value, help)->check(CLI::IsMember(std::move(choices)));
  }
  void flag(const char *names, bool &value, const char *help) override {
    parser.add_flag(names, value, help);
  }

private:
  CLI::App &parser;
};

} // namespace

static void printDecline(const Decline &decline) {
  std::fprintf(stderr, "resass: declined [%s]: %s\n", decline.cause.c_str(), decline.what());
  if (decline.address)
    std::fprintf(stderr, "  /*%04x*/ %s\n", *decline.address, decline.instruction.c_str());
}

static int dispatch(int argc, char **argv) {
  CLI::App parser("Lifts NVIDIA machine code to MLIR, and rebuilds it.", "resass");
  parser.set_version_flag("--version", "resass " RESASS_VERSION);
  parser.require_subcommand(0, 1);
  std::vector<std::pair<CLI::App *, std::unique_ptr<Command>>> instances;
  std::string examples = "Examples:\n";
  for (const CommandEntry &entry : commands) {
    std::string example = std::string("  resass ") + entry.example + "\n";
    examples += example;
    CLI::App *subparser = parser.add_subcommand(entry.name, entry.summary);
    subparser->footer("Example:\n" + example);
    ParserOptions options(*subparser);
    instances.emplace_back(subparser, entry.create()).second->declare(options);
  }
  parser.footer(examples + "\nExit codes: 0 done, 1 a check failed, 2 bad input or usage, "
                           "3 declined.");
  parser.get_formatter()->enable_footer_formatting(false);

  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return parser.exit(request);
  } catch (const CLI::ParseError &error) {
    throw InputError(std::string(error.what()) + "; see --help");
  }
  for (auto &[subparser, command] : instances)
    if (subparser->parsed())
      return command->run();
  std::fputs(parser.help().c_str(), stderr);
  return BadInput;
}

int main(int argc, char **argv) {
  guardStreams();
  try {
    int code = dispatch(argc, argv);
    finishStandardOutput();
    return code;
  } catch (const InputError &error) {
    std::fprintf(stderr, "resass: error: %s\n", error.what());
    return BadInput;
  } catch (const Decline &decline) {
    std::fflush(stdout);
    printDecline(decline);
    return Declined;
  } catch (const std::bad_alloc &) {
    std::fputs("resass: error: out of memory\n", stderr);
    return Failed;
  } catch (const std::exception &error) {
    std::fprintf(stderr, "resass: internal error, a bug in resass: %s\n", error.what());
    return Failed;
  }
}
