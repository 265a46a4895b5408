#include "verify/Verify.h"

#include "support/Sha256.h"
#include "tools/resass/Input.h"
#include "llvm/Support/JSON.h"

#include <filesystem>

using namespace resass;
using namespace resass::cli;

static sidecar::Sidecar readSidecar(const std::string &path) {
  return naming(path, [&] { return sidecar::fromJson(asText(InputFile(path).bytes())); });
}

/// Whether the receipt beside the cubin has the fact. Nothing needs a receipt, so none may be
/// there.
static bool promisesSameBits(const std::string &cubinPath) {
  std::string path = cubinPath + ".receipt.json";
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    return false;
  return naming(path, [&] {
    llvm::Expected<llvm::json::Value> receipt = llvm::json::parse(asText(InputFile(path).bytes()));
    if (!receipt)
      throw InputError("it isn't JSON: " + llvm::toString(receipt.takeError()));
    const llvm::json::Object *fields = receipt->getAsObject();
    const llvm::json::Array *facts = fields ? fields->getArray("facts") : nullptr;
    return facts && llvm::any_of(*facts, [](const llvm::json::Value &fact) {
             return fact.getAsObject() && fact.getAsObject()->getString("id") == "same-bits";
           });
  });
}

/// The kernel with the sidecar's name and instructions, in whichever image of the file.
static Selection findOriginal(Input &input, const sidecar::Original &wanted) {
  Query query = input.query();
  query.kernel = wanted.symbol;
  auto isWanted = [&](const Function &function) {
    return wanted.hasCode(sha256(function.code), sha256(function.constants));
  };
  Selection likeliest;
  try {
    likeliest = input.library().selectFunction(query);
    if (isWanted(*likeliest.function))
      return likeliest;
  } catch (const InputError &) {
    likeliest = {};
  }
  std::optional<unsigned> found;
  input.library().forEachImage(input.query(), [&](const LoadedImage &image) {
    for (const Function &function : image.cubin.functions)
      if (!found && function.name == wanted.symbol && isWanted(function))
        found = image.number;
  });
  if (!found)
    throw InputError("it doesn't hold the kernel that was converted");
  return input.library().selectFunction({.kernel = wanted.symbol, .image = found});
}

namespace {
class Verify : public Command {
public:
  void declare(Options &options) override {
    original.declare(options, "ORIGINAL");
    options.required("CONVERTED", converted.path,
                     "A converted cubin with its sidecar beside it, or a recompiled one");
    options.option("--case", casePath,
                   "A case file or a folder of them, in place of the launches that resass makes");
    options.option("--save", saveFolder,
                   "Write the cases and the original's results to this folder");
    options.option("--seed", seed,
                   "Picks the launches, their data and the schedules; by default 0");
    options.option("--schedules", schedules, "Runs of each entry point on each case; by default 2");
  }

  int run() override {
    if (schedules == 0U)
      throw InputError("--schedules must be at least 1");
    std::vector<cases::Case> given;
    if (!casePath.empty())
      for (const std::string &path : cases::casePaths(casePath))
        given.push_back(cases::readCase(path));

    std::optional<sidecar::Sidecar> sidecar;
    std::string sidecarPath = converted.path + std::string(sidecar::fileSuffix);
    converted.reading([&] { return &converted.library(); });
    if (std::error_code ignored; std::filesystem::exists(sidecarPath, ignored))
      sidecar = readSidecar(sidecarPath);
    else if (given.empty())
      throw InputError("there is no " + sidecarPath + " to make launches by; give one with --case");

    Selection first = original.reading([&] {
      if (sidecar)
        return findOriginal(original, sidecar->original);
      Query query = original.query();
      if (query.kernel.empty())
        query.kernel = given.front().kernel;
      return original.library().selectFunction(query);
    });
    for (const cases::Case &each : given)
      if (!original.library().nameContains(first.function->name, each.kernel))
        throw InputError("the case " + each.name + " is for another kernel");
    Selection second = converted.reading([&] {
      return sidecar ? converted.library().selectImage({})
                     : converted.library().selectFunction({.kernel = first.function->name});
    });
    if (sidecar && sidecar->original.paramBytes != first.function->parameterBytes)
      throw InputError(sidecarPath + " is for a kernel with other parameters");

    verify::Report report = verify::verify(
        {first.cubin(), *first.function, second.cubin(), sidecar ? &*sidecar : nullptr,
         second.function, std::move(given), seed.value_or(0), schedules.value_or(2),
         sidecar && promisesSameBits(converted.path), [](const std::string &line) {
           std::puts(line.c_str());
           std::fflush(stdout);
         }});
    // An edited cubin is worth testing, but must not pass as one that is ready to launch.
    if (sidecar && sidecar->cubinSha256 != sha256(second.cubin().bytes()) &&
        report.verdict == verify::Verdict::Agrees)
      report = {
          verify::Verdict::Undecided,
          "the sidecar was written for another cubin, so the runtime will refuse this one.\n" +
              report.text,
          std::move(report.cases)};
    return finish(report);
  }

private:
  int finish(const verify::Report &report) const {
    std::printf("\n%s: %s\n", nameOf(report.verdict), report.text.c_str());
    if (report.verdict == verify::Verdict::Agrees)
      std::puts("This is a test on the inputs above, on a model of the GPU. It is not a proof.");
    if (!saveFolder.empty() && !report.cases.empty())
      cases::writeCases(saveFolder, report.cases);
    return std::array{0, 1, 3}[static_cast<int>(report.verdict)];
  }

  Input original, converted;
  std::string casePath, saveFolder;
  std::optional<unsigned> seed, schedules;
};
} // namespace

std::unique_ptr<Command> cli::createVerify() { return std::make_unique<Verify>(); }
