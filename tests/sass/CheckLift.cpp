// Checks the lifter on whole libraries.
//
//   resass-check-lift FILE...                            every function lifts and verifies
//   resass-check-lift --round-trip N [--seed S] FILE...  N images come back from text unchanged
//
// The sample takes turns among the files' architectures, so that it spans them all.

#include "dialects/sass/Assemble.h"
#include "dialects/sass/Lift.h"
#include "dialects/sass/Text.h"
#include "lifter/container/Library.h"
#include "mlir/IR/Verifier.h"
#include "support/Sha256.h"
#include "llvm/Support/CommandLine.h"

#include <iostream>
#include <map>
#include <random>
#include <set>

using namespace resass;
namespace cl = llvm::cl;

namespace {

struct CheckOptions {
  cl::list<std::string> paths{cl::Positional, cl::OneOrMore, cl::desc("FILE...")};
  cl::opt<unsigned> roundTrips{"round-trip", cl::desc("Reassemble this many images")};
  cl::opt<unsigned> seed{"seed", cl::desc("Chooses the sample"), cl::init(1)};
  cl::opt<unsigned> every{"every", cl::desc("Lift only every Nth image of each architecture"),
                          cl::init(1)};
};

struct Counts {
  size_t images = 0, functions = 0, distinct = 0, instructions = 0, unchecked = 0, failures = 0;
};

} // namespace

/// Libraries repeat functions in many images. Those that lift alike get the same fingerprint.
static std::string fingerprint(const Cubin &cubin, const Function &function) {
  std::string key = cubin.architecture.name() + sha256(function.code);
  for (const Function::Subroutine &subroutine : function.subroutines)
    key += " s" + std::to_string(subroutine.address);
  for (const elf::Relocation &relocation : function.relocations)
    key += " r" + std::to_string(relocation.offset);
  for (const info::IndirectBranch &branch : function.indirectBranches)
    for (uint32_t target : branch.targets)
      key += " t" + std::to_string(target);
  return key;
}

static void checkFunction(const LoadedImage &image, const Function &function, Counts &counts) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  try {
    mlir::OwningOpRef<mlir::ModuleOp> module = sass::liftFunction(&context, image.cubin, function);
    if (failed(mlir::verify(*module)))
      throw std::runtime_error("does not verify");
    module->walk([&](mlir::Operation *op) {
      counts.unchecked += op->getAttrs().size() > 1 && op->hasAttr(sass::attribute::unchecked);
    });
  } catch (const std::exception &error) {
    ++counts.failures;
    std::cout << "image " << image.number << ", " << function.name << ": " << error.what() << '\n';
  }
}

static size_t liftEverything(const CheckOptions &options) {
  size_t failures = 0;
  for (const std::string &path : options.paths) {
    std::map<Architecture, Counts> counts;
    std::set<std::string> checked;
    std::map<Architecture, unsigned> seen;
    Library(path).forEachImage({}, [&](const LoadedImage &image) {
      if (!image.cubin.architecture.isSupported() ||
          seen[image.cubin.architecture]++ % std::max(1U, +options.every))
        return;
      Counts &count = counts[image.cubin.architecture];
      ++count.images;
      for (const Function &function : image.cubin.functions) {
        ++count.functions;
        count.instructions += function.instructionCount();
        if (checked.insert(fingerprint(image.cubin, function)).second) {
          ++count.distinct;
          checkFunction(image, function, count);
        }
      }
    });
    for (const auto &[architecture, count] : counts) {
      std::cout << path << ' ' << architecture.name() << ": " << count.images << " images, "
                << count.functions << " functions (" << count.distinct << " distinct), "
                << count.instructions << " instructions, " << count.unchecked
                << " unchecked reads, " << count.failures << " failures" << std::endl;
      failures += count.failures;
    }
  }
  return failures;
}

static void roundTrip(const Cubin &cubin) {
  auto lift = [&] {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    return sass::printModule(*sass::liftImage(&context, cubin));
  };
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  if (!std::ranges::equal(sass::assemble(*sass::parseModule(&context, asBytes(lift()))),
                          cubin.bytes()))
    throw std::runtime_error("the bytes differ");
}

static size_t roundTripSample(const CheckOptions &options) {
  std::map<std::pair<std::string, Architecture>, std::vector<unsigned>> groups;
  for (const std::string &path : options.paths)
    Library(path).forEachImage({}, [&](const LoadedImage &image) {
      if (image.cubin.architecture.isSupported() && !image.cubin.functions.empty())
        groups[{path, image.cubin.architecture}].push_back(image.number);
    });

  std::mt19937 random(options.seed);
  size_t done = 0, failures = 0, instructions = 0;
  while (done < options.roundTrips && !groups.empty()) {
    for (auto &[group, numbers] : groups) {
      if (done == options.roundTrips)
        break;
      ++done;
      std::swap(numbers[random() % numbers.size()], numbers.back());
      Library library(group.first);
      Selection selection = library.selectImage({.image = numbers.back()});
      numbers.pop_back();
      for (const Function &function : selection.cubin().functions)
        instructions += function.instructionCount();
      try {
        roundTrip(selection.cubin());
      } catch (const std::exception &error) {
        ++failures;
        std::cout << group.first << " image " << selection.image->number << ": " << error.what()
                  << std::endl;
      }
    }
    std::erase_if(groups, [](const auto &group) { return group.second.empty(); });
  }
  std::cout << done - failures << " of " << done << " images (" << instructions
            << " instructions) came back identical\n";
  return done ? failures : 1;
}

int main(int argc, char **argv) try {
  CheckOptions options;
  cl::ParseCommandLineOptions(argc, argv);
  return (options.roundTrips ? roundTripSample(options) : liftEverything(options)) ? 1 : 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
