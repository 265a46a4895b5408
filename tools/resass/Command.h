// What a command of `resass` implements. To add one: write its file, declare its factory at the
// end of this header, and give it a row in Main.cpp.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace resass::cli {

/// Binds command-line arguments to a command's members. `names` is `-o,--output` for an option
/// and `FILE` for a positional argument. The parser is behind this interface because its headers
/// take longer to compile than a command does.
class Options {
public:
  virtual ~Options() = default;
  virtual void required(const char *names, std::string &value, const char *help) = 0;
  virtual void option(const char *names, std::string &value, const char *help) = 0;
  virtual void option(const char *names, std::optional<unsigned> &value, const char *help) = 0;
  virtual void choice(const char *names, std::string &value, std::vector<std::string> choices,
                      const char *help) = 0;
  virtual void flag(const char *names, bool &value, const char *help) = 0;
};

class Command {
public:
  virtual ~Command() = default;
  virtual void declare(Options &options) = 0;
  /// Returns the exit code, or throws InputError or Decline.
  virtual int run() = 0;
};

std::unique_ptr<Command> createList();
std::unique_ptr<Command> createExtract();
std::unique_ptr<Command> createDisasm();
std::unique_ptr<Command> createLift();
std::unique_ptr<Command> createAssemble();
std::unique_ptr<Command> createRecompile();
std::unique_ptr<Command> createReplace();
std::unique_ptr<Command> createPort();
std::unique_ptr<Command> createExplain();
std::unique_ptr<Command> createConvert();
std::unique_ptr<Command> createVerify();
std::unique_ptr<Command> createDiff();
std::unique_ptr<Command> createFitCosts();

} // namespace resass::cli
