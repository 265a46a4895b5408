#include "lifter/flow/Code.h"
#include "tools/resass/Input.h"

#include <map>

using namespace resass;
using namespace resass::cli;

namespace {
class Disasm : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.flag("--control", control, "Show each instruction's stall count and barriers");
  }

  int run() override {
    input.reading([&] {
      if (input.query().kernel.empty())
        return printEverything();
      Selection selection = input.library().selectFunction(input.query());
      print(selection.cubin(), *selection.function);
    });
    if (!firstUnknown)
      return 0;
    Decline decline("unknown-instruction",
                    "The listing shows the bytes of " + std::to_string(unknownCount) +
                        " instruction(s) that resass doesn't know. This is the first.",
                    firstUnknown->first);
    decline.instruction = firstUnknown->second;
    throw Decline(decline);
  }

private:
  void printEverything() {
    std::optional<Architecture> unsupported;
    bool printed = false;
    input.library().forEachImage(input.query(), [&](const LoadedImage &image) {
      if (!image.cubin.architecture.isSupported()) {
        unsupported = image.cubin.architecture;
        ++skipped[unsupported->name()];
        return;
      }
      printed = true;
      for (const Function &function : image.cubin.functions)
        print(image.cubin, function);
    });
    if (!printed)
      unsupported->decline();
    for (const auto &[name, count] : skipped)
      std::fprintf(stderr, "resass: skipped %u image(s) for %s, which is not supported\n", count,
                   name.c_str());
  }

  void print(const Cubin &cubin, const Function &function) {
    isa::Arch arch = flow::archOf(cubin.architecture);
    text = "// " + cubin.architecture.name() + " " + function.name + "\n";
    std::vector<uint32_t> unknown = flow::appendListing(arch, function, control, text);
    std::fwrite(text.data(), 1, text.size(), stdout);
    unknownCount += unknown.size();
    if (!unknown.empty() && !firstUnknown)
      firstUnknown = {unknown.front(), flow::instructionText(arch, function, unknown.front())};
  }

  Input input;
  bool control = false;
  std::string text;
  std::map<std::string, unsigned> skipped;
  size_t unknownCount = 0;
  std::optional<std::pair<uint32_t, std::string>> firstUnknown;
};
} // namespace

std::unique_ptr<Command> cli::createDisasm() { return std::make_unique<Disasm>(); }
