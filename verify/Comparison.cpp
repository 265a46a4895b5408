#include "verify/Comparison.h"

#include "lifter/support/Error.h"
#include "verify/Relaunch.h"

#include <format>

using namespace resass;
using namespace resass::verify;
using machine::Fault;

/// The multiprocessors of an H100.
static constexpr uint32_t wholeChip = 132;

Comparison::Comparison(mlir::MLIRContext *context, const Request &request)
    : original(context, request.originalImage, request.original), request(request) {
  if (!request.sidecar) {
    entries.emplace_back(context, request.converted, *request.twin);
    return;
  }
  for (const sidecar::Entry &entry : request.sidecar->entries) {
    const std::vector<Function> &functions = request.converted.functions;
    auto found = std::ranges::find(functions, entry.symbol, &Function::name);
    if (found == functions.end() || !found->isKernel)
      throw InputError("the converted cubin lacks its sidecar's entry point " + entry.symbol);
    entries.emplace_back(context, request.converted, *found);
  }
}

Comparison::Reference Comparison::runOriginal(const cases::Case &launch, bool notesTouched) {
  Reference reference{memoryOf(launch)};
  for (machine::GlobalMemory::Buffer &buffer : reference.memory.buffers)
    buffer.touched.resize(notesTouched ? buffer.bytes.size() : 0);
  machine::Launch own = launchOf(launch, original.function);
  own.seed = request.seed;
  own.multiprocessors = wholeChip;
  reference.outcome = original.run(own, reference.memory);
  for (const Fault &fault : reference.outcome.faults) {
    // Kernels read beyond the edge of a tile, and then mask what they read.
    if (fault.kind != Fault::Kind::Unwritten)
      reference.finding = {Verdict::Undecided, "the original stops " + original.describe(fault)};
    else if (!std::exchange(hasRemarked, true))
      request.progress(std::format("note: the original reads unwritten shared memory at {}",
                                   original.instruction(fault.instruction)));
  }
  return reference;
}

std::optional<Finding> Comparison::judgeFaults(const Runnable &entry,
                                               const machine::Outcome &outcome,
                                               const Reference &reference) {
  std::optional<Finding> finding;
  for (const Fault &fault : outcome.faults) {
    bool isInherited = !request.sidecar && fault.kind == Fault::Kind::Unwritten &&
                       !reference.outcome.faults.empty();
    if (isInherited)
      continue;
    if (!finding)
      finding = {Verdict::Undecided};
    if (fault.isVerdict())
      finding->verdict = Verdict::Differs;
    finding->text += "\n" + entry.describe(fault);
  }
  return finding;
}

static std::string describeWriter(const char *side, const Runnable &kernel,
                                  const machine::GlobalMemory::Buffer &buffer, uint64_t byte) {
  if (byte >= buffer.writers.size() || buffer.writers[byte] == machine::noInstruction)
    return std::format("\nThe {} kernel didn't write it.", side);
  return std::format("\nThe {} kernel wrote it at {}", side,
                     kernel.instruction(buffer.writers[byte]));
}

std::optional<Finding> Comparison::runConverted(const cases::Case &launch,
                                                const Reference &reference,
                                                const cases::Results &results,
                                                const Explainer &explain) {
  for (auto [index, entry] : llvm::enumerate(entries))
    for (unsigned schedule = 0; schedule < request.schedules; ++schedule, ++runs) {
      machine::Launch each = launchOf(launch, request.sidecar ? original.function : entry.function);
      each.multiprocessors = wholeChip;
      if (request.sidecar) {
        // On a small chip, a persistent block takes several tiles even of a small launch.
        each.multiprocessors = std::array<uint32_t, 7>{1, 2, 1, 3, 1, wholeChip, 2}[runs % 7];
        try {
          each = relaunch(*request.sidecar, request.sidecar->entries[index], entry.function, each);
        } catch (const Refusal &refusal) {
          return Finding{Verdict::Undecided,
                         std::string("the runtime would refuse the launch: ") + refusal.what()};
        }
      }
      each.seed = (request.seed << 32) + runs + 1;
      each.maxSteps = 100 * reference.outcome.steps + (1 << 24);
      machine::GlobalMemory memory = memoryOf(launch);
      std::optional<Finding> finding = judgeFaults(entry, entry.run(each, memory), reference);
      if (!finding)
        if (auto difference = cases::compareResults(launch, results, resultsOf(launch, memory))) {
          size_t buffer = difference->buffer;
          uint64_t byte = difference->element * cases::elementBytes(launch.buffers[buffer].type);
          finding = {
              Verdict::Differs,
              "\n" + cases::describe(launch, *difference, "original", "converted") +
                  describeWriter("original", original, reference.memory.buffers[buffer], byte) +
                  describeWriter("converted", entry, memory.buffers[buffer], byte) +
                  (explain ? "\n" + explain(buffer, difference->element) : "")};
        }
      if (finding) {
        finding->text.insert(0, request.sidecar
                                    ? std::format("entry point {}, on {} multiprocessors",
                                                  entry.function.name, each.multiprocessors)
                                    : "the second kernel");
        return finding;
      }
    }
  return std::nullopt;
}
