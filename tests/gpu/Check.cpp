#include "tests/gpu/Check.h"

#include "runtime/resass.h"
#include "tests/gpu/Differences.h"
#include "verify/gpu/Isolation.h"

#include <cmath>
#include <format>
#include <iostream>
#include <numeric>
#include <random>

namespace resass::gpu {
namespace {

/// Float64 scores for each case. Rows beyond that are still compared with the original's.
constexpr int referenceScores = 1 << 24;
constexpr int maxFailuresShown = 3;

/// Distances from float64: the output's relative L2 error, and log-sum-exp's largest.
struct Errors {
  double output = 0, logSumExp = 0;
};

/// All rows if they are few. Otherwise the first, the last and random ones.
std::vector<int> sampleRows(const Case &description, uint64_t seed) {
  int total = description.batches * description.heads * description.queries;
  std::vector<int> rows(std::min(total, referenceScores / description.keys));
  std::iota(rows.begin(), rows.end(), 0);
  if (int(rows.size()) < total) {
    std::mt19937_64 random(seed);
    for (size_t i = 1; i < rows.size(); ++i)
      rows[i] = random() % total;
    rows.back() = total - 1;
  }
  return rows;
}

std::array<Errors, 2> measureErrors(const Problem &problem, const Outputs &original,
                                    const Outputs &converted, uint64_t seed) {
  std::vector<int> rows = sampleRows(problem.description, seed);
  Buffer sampled(rows), results(rows.size() * sizeof(RowError));
  ReferenceArguments arguments{problem.q.tensor,
                               problem.k.tensor,
                               problem.v.tensor,
                               problem.keys,
                               {original.results(), converted.results()},
                               problem.scale,
                               problem.traits.causal,
                               sampled.address,
                               results.address};
  launchTestKernel("measureErrors", {unsigned(rows.size()), 1, 1}, referenceThreads, &arguments);

  std::array<Errors, 2> errors;
  double squaredNorm = 0;
  for (const RowError &row : results.read<RowError>(0, rows.size())) {
    squaredNorm += row.squaredNorm;
    for (int which = 0; which < 2; ++which) {
      double distance = row.logSumExpError[which];
      errors[which].output += row.squaredError[which];
      errors[which].logSumExp =
          std::max(errors[which].logSumExp, std::isnan(distance) ? INFINITY : distance);
    }
  }
  for (Errors &each : errors)
    each.output = std::sqrt(each.output / squaredNorm);
  return errors;
}

/// Runs `kernel` in the way that the case asks for. Returns what differs among its own runs.
std::string submit(const Contender &kernel, const Problem &problem, const Outputs &outputs) {
  Launch launch = problem.launch(outputs.results());
  Owned<CUstream> stream = createStream();
  switch (problem.description.submission) {
  case Submission::Stream:
    kernel.enqueue(launch, stream.get());
    break;
  case Submission::Graph: {
    auto graph = captureGraph(stream.get(), [&] { kernel.enqueue(launch, stream.get()); });
    for (int replay = 0; replay < 3; ++replay) {
      outputs.output.buffer.poison();
      outputs.logSumExp.poison();
      RESASS_DRIVER_CALL(cuGraphLaunch, graph.get(), stream.get());
    }
    synchronize();
    break;
  }
  case Submission::ConcurrentStreams: {
    Outputs second = problem.newOutputs(), third = problem.newOutputs();
    Owned<CUstream> secondStream = createStream(), thirdStream = createStream();
    for (int repeat = 0; repeat < 8; ++repeat) {
      kernel.enqueue(launch, stream.get());
      kernel.enqueue(problem.launch(second.results()), secondStream.get());
      kernel.enqueue(problem.launch(third.results()), thirdStream.get());
    }
    synchronize();
    return describeDifferences(outputs, second) + describeDifferences(outputs, third);
  }
  case Submission::Chained: {
    Outputs source = problem.newOutputs();
    const Buffer &queries = problem.q.buffer;
    RESASS_DRIVER_CALL(cuMemcpyDtoD, source.output.buffer.address, queries.address, queries.bytes);
    queries.poison();
    Launch first =
        problem.launch(source.output.tensor, {problem.q.tensor, source.results().logSumExp});
    auto graph = captureGraph(stream.get(), [&] {
      kernel.enqueue(first, stream.get());
      kernel.enqueue(launch, stream.get());
    });
    RESASS_DRIVER_CALL(cuGraphLaunch, graph.get(), stream.get());
    synchronize();
    break;
  }
  }
  synchronize();
  return "";
}

struct Outcome {
  std::optional<std::string> refusal;
  std::optional<std::array<Errors, 2>> errors;
  /// Empty if the case passed.
  std::string faults;
};

std::string judgeAccuracy(const Errors &original, const Errors &converted, bool bfloat) {
  // Were the reference wrong, both errors would be large and their ratio near one.
  double logSumExpLimit = resass_logsum_limit(RESASS_F32, 0, 0);
  if (!(original.output <= resass_plausible_error(bfloat ? RESASS_BF16 : RESASS_F16) &&
        original.logSumExp <= logSumExpLimit))
    return "    the original itself is far from float64: are its mask, type and sizes as given?\n";
  if (!(converted.output <= resass_output_limit(original.output, 0) &&
        converted.logSumExp <= logSumExpLimit))
    return "    the converted kernel breaks the accuracy rule\n";
  return "";
}

Outcome checkCase(const Pairing &pairing, const Contender &original, const Contender &converted,
                  const Case &description, uint64_t seed) {
  beginActivity("preparing " + description.name);
  Problem problem(description, pairing.traits, seed);
  Outputs expected = problem.newOutputs(), actual = problem.newOutputs();
  bool isAttention = !description.unusual && !pairing.altered;
  Outcome outcome{converted.refusal(problem.launch(actual.results()))};
  if (outcome.refusal) {
    outcome.faults = isAttention ? "    the runtime refuses an ordinary launch\n" : "";
    return outcome;
  }

  beginActivity(pairing.label() + " on " + description.name);
  outcome.faults = submit(converted, problem, actual);
  beginActivity("the original of " + pairing.label() + " on " + description.name);
  original.enqueue(problem.launch(expected.results()), nullptr);
  synchronize();

  beginActivity("comparing on " + description.name);
  outcome.faults += describeDifferences(expected, actual);
  if (isAttention) {
    outcome.errors = measureErrors(problem, expected, actual, seed);
    outcome.faults +=
        judgeAccuracy((*outcome.errors)[0], (*outcome.errors)[1], pairing.traits.bfloat);
  }
  return outcome;
}

std::string summaryOf(const Outcome &outcome) {
  if (outcome.refusal)
    return "refused: " + *outcome.refusal;
  if (!outcome.errors)
    return "compared with the original only";
  const auto &[original, converted] = *outcome.errors;
  return std::format("output {:.2e} (original {:.2e}), log-sum-exp {:.1e} (original {:.1e})",
                     converted.output, original.output, converted.logSumExp, original.logSumExp);
}

} // namespace

bool checkPairing(const Pairing &pairing, const std::vector<Case> &cases, uint64_t seed,
                  bool verbose) {
  beginActivity("loading " + pairing.label());
  Contender original = Contender::original(pairing), converted = Contender::converted(pairing);
  std::string label = pairing.label() + (pairing.traits.causal ? " (causal)" : " (plain)");
  size_t failed = 0, refused = 0;
  double worstRatio = 0, worstLogSumExp = 0;
  for (const Case &description : cases) {
    // A case's data depends on its name, so that --seed and --cases reproduce one failure.
    Outcome outcome = checkCase(pairing, original, converted, description,
                                seed ^ std::hash<std::string>()(description.name));
    bool passed = outcome.faults.empty();
    failed += !passed;
    refused += passed && outcome.refusal;
    if (verbose || !passed || outcome.refusal)
      std::cout << std::format("  {:4} {} {}: {}\n{}", passed ? "ok" : "FAIL", label,
                               description.name, summaryOf(outcome),
                               verbose || failed <= maxFailuresShown ? outcome.faults : "")
                << std::flush;
    if (outcome.errors) {
      worstRatio = std::max(worstRatio, (*outcome.errors)[1].output / (*outcome.errors)[0].output);
      worstLogSumExp = std::max(worstLogSumExp, (*outcome.errors)[1].logSumExp);
    }
  }

  size_t agreed = cases.size() - failed - refused;
  bool passed = failed == 0 && agreed > 0;
  std::cout << std::format("{} {}: {} cases agree, {} fail, {} refused", passed ? "PASS" : "FAIL",
                           label, agreed, failed, refused);
  if (passed && worstRatio > 0)
    std::cout << std::format("; worst output error {:.3f} x the original's, log-sum-exp {:.1e}",
                             worstRatio, worstLogSumExp);
  std::cout << std::endl;
  return passed;
}

} // namespace resass::gpu
