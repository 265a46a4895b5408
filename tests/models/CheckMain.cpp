// resass-check-models: compares the instruction models with what a GPU gave. See
// docs/design/models.md.

#include "support/Error.h"
#include "tests/models/Bounds.h"
#include "tests/models/Evaluate.h"
#include "tests/models/Recording.h"

#include <cstdio>
#include <iostream>

using namespace resass;
using namespace resass::probe;

namespace {

constexpr const char *checkUsage = R"(usage:
  resass-check-models sample SAMPLE [TEXT]             compares with the committed results
  resass-check-models full SAMPLE RECORDING [TEXT]     compares every recorded result
  resass-check-models update SAMPLE RECORDING          puts the recording's results into SAMPLE
TEXT chooses the instructions that contain it.
)";

/// The results that a sample keeps of an instruction that isn't exact.
constexpr size_t keptResults = 96;

std::vector<uint32_t> summarize(const Probe &probe, std::span<const uint32_t> results) {
  size_t count =
      boundOf(probe) ? keptResults : probe.sampleBlocks() * blockThreads * probe.resultWords();
  if (results.size() < count)
    return {};
  if (boundOf(probe))
    return {results.begin(), results.begin() + count};
  return {digest(results.first(count))};
}

class Checker {
public:
  /// `full` is null where the entry's own results are to be used.
  void check(const Sample::Entry &entry, const Probe &probe, const std::vector<uint32_t> *full) {
    const std::vector<uint32_t> &gpu = full ? *full : entry.results;
    Outcome outcome = gpu.empty() ? Illegal : compare(entry, probe, gpu, full);
    if (outcome == Illegal && !entry.results.empty()) {
      std::printf("faults, although it ran before: %s\n", probe.text.c_str());
      outcome = Differs;
    }
    for (Counts *counts : {&byMnemonic[probe.name()], &all, entry.isInCorpus ? &corpus : nullptr})
      if (counts)
        ++(*counts)[outcome];
  }

  /// Returns whether all agree.
  bool report() const {
    auto print = [](std::string_view name, const Counts &counts) {
      std::printf("%-10s%8u%8u%8u%9u%8u\n", std::string(name).c_str(), counts[Exact],
                  counts[Bounded], counts[Differs], counts[Declined], counts[Illegal]);
    };
    for (const auto &[function, distance] : worst)
      std::printf("%-18s at most %g ulps or %.3g apart\n", function.c_str(), distance.ulps,
                  distance.absolute);
    std::printf("%-10s%8s%8s%8s%9s%8s\n", "probes", "exact", "bounded", "differ", "declined",
                "illegal");
    for (const auto &[name, counts] : byMnemonic)
      print(name, counts);
    print("corpus", corpus);
    print("all", all);
    std::printf("%zu result words compared\n", words);
    return !all[Differs] && words;
  }

private:
  enum Outcome : uint8_t { Exact, Bounded, Differs, Declined, Illegal };
  using Counts = std::array<unsigned, Illegal + 1>;

  Outcome compare(const Sample::Entry &entry, const Probe &probe, std::span<const uint32_t> gpu,
                  bool isFull) try {
    std::optional<Distance> bound = boundOf(probe);
    size_t blockWords = blockThreads * probe.resultWords();
    unsigned blocks = isFull ? gpu.size() / blockWords : bound ? 1 : probe.sampleBlocks();
    std::vector<uint32_t> model = evaluate(probe, blocks);
    words += bound ? gpu.size() : model.size();
    if (!isFull && !bound) {
      if (digest(model) == gpu.front())
        return Exact;
      std::printf("differs: %s\n", probe.text.c_str());
      return Differs;
    }
    std::string function = probe.text.substr(0, probe.text.find(' '));
    std::vector<size_t> wrong;
    for (size_t i = 0; i < std::min(gpu.size(), model.size()); ++i)
      if (bound ? !isWithin(probe, *bound, model[i], gpu[i], worst[function]) : model[i] != gpu[i])
        wrong.push_back(i);
    if (wrong.empty())
      return bound ? Bounded : Exact;
    std::printf("differs: %s, in %zu of %zu words\n", probe.text.c_str(), wrong.size(), gpu.size());
    showCases(probe, blocks, wrong, model, gpu);
    return Differs;
  } catch (const Decline &decline) {
    if (entry.isModelled || isFull)
      std::printf("%s: %s: %s\n", entry.isModelled ? "no longer modelled" : "declined",
                  probe.text.c_str(), decline.what());
    return entry.isModelled ? Differs : Declined;
  } catch (const std::logic_error &error) {
    std::printf("fails: %s: %s\n", probe.text.c_str(), error.what());
    return Differs;
  }

  static void showCases(const Probe &probe, unsigned blocks, std::span<const size_t> wrong,
                        std::span<const uint32_t> model, std::span<const uint32_t> gpu) {
    constexpr size_t shown = 4, shownWords = 8;
    std::vector<uint32_t> inputs = makeInputs(probe, blocks);
    for (size_t n = 0, count = std::min(wrong.size(), shown); n < count; ++n) {
      size_t i = wrong[n * wrong.size() / count], row = i / blockThreads, thread = i % blockThreads,
             block = row / probe.resultWords();
      std::printf("  block %zu thread %3zu word %zu: model %08x, GPU %08x; from", block, thread,
                  row % probe.resultWords(), model[i], gpu[i]);
      for (size_t word = 0; word < std::min<size_t>(probe.inputWords(), shownWords); ++word)
        std::printf(" %08x", inputs[(block * probe.inputWords() + word) * blockThreads + thread]);
      if (probe.text.find("c[") != std::string::npos)
        std::printf(", constant %016llx", static_cast<unsigned long long>(makeConstant(probe)));
      std::printf("\n");
    }
  }

  std::map<std::string_view, Counts> byMnemonic;
  Counts all = {}, corpus = {};
  std::map<std::string, Distance> worst;
  size_t words = 0;
};

bool isModelled(const Probe &probe) try {
  evaluate(probe, 1);
  return true;
} catch (const Decline &) {
  return false;
}

const std::vector<uint32_t> &resultsOf(const Recording &recording, const Probe &probe) {
  auto found = recording.results.find(probe.word);
  if (found == recording.results.end())
    throw InputError("the recording lacks " + probe.text);
  return found->second;
}

void update(const std::string &path, const Recording &recording) {
  Sample sample = Sample::read(path);
  sample.gpu = recording.gpu;
  for (Sample::Entry &entry : sample.entries) {
    Probe probe(entry.word);
    entry.results = summarize(probe, resultsOf(recording, probe));
    entry.isModelled = isModelled(probe);
  }
  sample.write(path);
}

int runCheck(const std::vector<std::string> &args) {
  std::string command = args.empty() ? "" : args[0];
  if (command == "update" && args.size() == 3) {
    update(args[1], Recording::read(args[2]));
    return 0;
  }
  bool isFull = command == "full";
  size_t required = isFull ? 3 : 2;
  if ((!isFull && command != "sample") || args.size() < required || args.size() > required + 1)
    throw InputError(checkUsage);
  Sample sample = Sample::read(args[1]);
  Recording recording = isFull ? Recording::read(args[2]) : Recording{sample.gpu};
  std::printf("recorded on: %s\n", recording.gpu.c_str());
  Checker checker;
  for (const Sample::Entry &entry : sample.entries)
    if (Probe probe(entry.word);
        args.size() == required || probe.text.find(args.back()) != std::string::npos)
      checker.check(entry, probe, isFull ? &resultsOf(recording, probe) : nullptr);
  return checker.report() ? 0 : 1;
}

} // namespace

int main(int argc, char **argv) {
  try {
    return runCheck({argv + 1, argv + argc});
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
