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
    options.flag("--source", source, "Show files and lines, for code built with -lineinfo or -G");
  }

  int run() override {
    input.reading([&] {
      if (input.query().kernel.empty())
        return printEverything();
      Selection selection = input.library().selectFunction(input.query());
      print(selection.cubin(), {selection.function, 1});
    });
    if (source && !hasSources)
      std::fprintf(stderr, "resass: the code has no source lines; build it with -lineinfo\n");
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
      print(image.cubin, image.cubin.functions);
    });
    if (!printed)
      unsupported->decline();
    for (const auto &[name, count] : skipped)
      std::fprintf(stderr, "resass: skipped %u image(s) for %s, which is not supported\n", count,
                   name.c_str());
  }

  void print(const Cubin &cubin, std::span<const Function> functions) {
    std::optional<LineTable> sources;
    if (source)
      hasSources |= sources.emplace(cubin).paths.size() > 1;
    for (const Function &function : functions)
      print(cubin, function, sources ? &*sources : nullptr);
  }

  void print(const Cubin &cubin, const Function &function, const LineTable *sources) {
    isa::Arch arch = flow::archOf(cubin.architecture);
    text = "// " + cubin.architecture.name() + " " + function.name + "\n";
    std::vector<uint32_t> unknown = flow::appendListing(arch, function, control, text, sources);
    std::fwrite(text.data(), 1, text.size(), stdout);
    unknownCount += unknown.size();
    if (!unknown.empty() && !firstUnknown)
      firstUnknown = {unknown.front(), flow::instructionText(arch, function, unknown.front())};
  }

  Input input;
  bool control = false, source = false, hasSources = false;
  std::string text;
  std::map<std::string, unsigned> skipped;
  size_t unknownCount = 0;
  std::optional<std::pair<uint32_t, std::string>> firstUnknown;
};
} // namespace

std::unique_ptr<Command> cli::createDisasm() { return std::make_unique<Disasm>(); }
