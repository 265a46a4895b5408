#include "port/Work.h"

#include "lifter/flow/Code.h"
#include "lowering/recompile/Join.h"
#include "support/InputFile.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"

#include <format>

using namespace resass;
using namespace resass::port;

bool Omission::isFailure() const {
  return cause == "error" || cause == "internal-error" || cause == "killed";
}

JobResult port::omitAll(Kernels kernels, const std::string &cause, const std::string &message) {
  JobResult result;
  for (const Function *kernel : kernels)
    result.omissions.push_back({kernel->name, cause, message});
  if (kernels.empty())
    result.omissions.push_back({"", cause, message});
  return result;
}

template <typename Action>
static JobResult attempt(const Cubin &cubin, Kernels kernels, const Action &action) try {
  return {.outputs = {action()}};
} catch (Decline &decline) {
  std::string message = decline.what();
  if (decline.address && kernels.size() == 1) {
    flow::addInstructionText(cubin, *kernels.front(), decline);
    message += std::format(" /*{:04x}*/ {}", *decline.address, decline.instruction);
  }
  return omitAll(kernels, decline.cause, message);
} catch (const InputError &error) {
  return omitAll(kernels, "error", error.what());
} catch (const std::exception &error) {
  return omitAll(kernels, "internal-error", error.what());
}

JobResult port::translatePart(const Cubin &cubin, Kernels kernels,
                              const recompile::Options &options) {
  JobResult together =
      attempt(cubin, kernels, [&] { return recompile::checkedPtx(cubin, kernels, options); });
  if (together.omissions.empty() || kernels.size() <= 1)
    return together;
  JobResult all;
  for (const Function *const &kernel : kernels) {
    JobResult own = translatePart(cubin, {&kernel, 1}, options);
    std::ranges::move(own.omissions, std::back_inserter(all.omissions));
    std::ranges::move(own.outputs, std::back_inserter(all.outputs));
  }
  return all;
}

JobResult port::joinImage(const Cubin &cubin, const std::vector<JobResult> &parts,
                          const recompile::Options &options) {
  std::vector<Omission> omissions;
  std::vector<std::string_view> pieces;
  std::map<std::string, std::string> causes;
  for (const JobResult &part : parts) {
    pieces.insert(pieces.end(), part.outputs.begin(), part.outputs.end());
    for (const Omission &omission : part.omissions)
      causes[omission.kernel] = omissions.emplace_back(omission).cause;
  }
  // Even if no kernel is left, the program may use the variables, and its launches should say why.
  JobResult variables = pieces.empty() ? translatePart(cubin, {}, options) : JobResult();
  pieces.insert(pieces.end(), variables.outputs.begin(), variables.outputs.end());
  if (pieces.empty())
    return {omissions};
  std::vector<const Function *> kernels = recompile::kernelsOf(cubin);
  std::erase_if(kernels, [&](const Function *kernel) { return causes.contains(kernel->name); });
  JobResult result = attempt(cubin, kernels, [&] {
    return std::string(asText(recompile::join(cubin, pieces, causes, options)));
  });
  result.omissions.insert(result.omissions.begin(), omissions.begin(), omissions.end());
  return result;
}

// The file is a hash of its rest, the number of omissions, and strings that each follow their size.

void port::saveResult(const std::string &path, const JobResult &result) {
  std::string body;
  auto putNumber = [&](uint64_t value) {
    body.append(reinterpret_cast<const char *>(&value), sizeof value);
  };
  auto put = [&](const std::string &text) {
    putNumber(text.size());
    body += text;
  };
  putNumber(result.omissions.size());
  for (const Omission &omission : result.omissions)
    for (const std::string &text : {omission.kernel, omission.cause, omission.message})
      put(text);
  std::ranges::for_each(result.outputs, put);
  body.insert(0, sha256(asBytes(body)));
  writeFiles({{path, asBytes(body)}});
}

std::optional<JobResult> port::loadResult(const std::string &path) try {
  constexpr size_t hashDigits = 64;
  InputFile file(path);
  Bytes rest = file.bytes();
  auto take = [&](uint64_t size) {
    Bytes taken = slice(rest, 0, size, "a result");
    rest = rest.subspan(size);
    return taken;
  };
  if (std::string_view hash = asText(take(hashDigits)); hash != sha256(rest))
    return std::nullopt;
  auto number = [&] { return load<uint64_t>(take(sizeof(uint64_t)), 0, "a result"); };
  auto text = [&] { return std::string(asText(take(number()))); };
  JobResult result;
  for (uint64_t count = number(); count; --count)
    result.omissions.push_back({text(), text(), text()});
  while (!rest.empty())
    result.outputs.push_back(text());
  return result;
} catch (const InputError &) {
  return std::nullopt;
}
