#include "diff/Similarity.h"

#include "diff/Fingerprints.h"
#include "diff/Interface.h"
#include "diff/PtxListing.h"
#include "lifter/flow/Code.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

namespace {
/// How often each shape and mnemonic occurs, by hash.
struct Sketch {
  explicit Sketch(const Code &code) : digest(digestOf(code)) {
    if (code.module) {
      for (const PtxLine &line : PtxListing(*code.module, code.entry.index).lines)
        add(line.shape, line.words[0].shape);
    } else if (code.entry.architecture.isSupported()) {
      addInstructions(flow::archOf(code.entry.architecture), *code.selection.function);
    }
  }

  void addInstructions(isa::Arch arch, const Function &function) {
    isa::Instruction instruction;
    for (uint32_t address = 0; address / instructionBytes < function.instructionCount();
         address += instructionBytes)
      if (isa::decode(arch, flow::wordAt(function, address), address, instruction) &&
          instruction.mnemonic->name != "NOP")
        add(shapeOf(instruction, {}), instruction.mnemonic->index);
  }

  void add(Hash shape, Hash operation) {
    ++counts[shape % (counts.size() / 2)];
    ++counts[counts.size() / 2 + operation % (counts.size() / 2)];
    total += 2;
  }

  /// In thousandths.
  uint32_t similarity(const Sketch &other) const {
    uint32_t shared = 0;
    for (size_t i = 0; i < counts.size(); ++i)
      shared += std::min(counts[i], other.counts[i]);
    return shared ? uint64_t{2000} * shared / (total + other.total) : 0;
  }

  Hash digest;
  std::array<uint32_t, 512> counts{};
  uint32_t total = 0;
};
} // namespace

Hash diff::digestOf(const Code &code) {
  return code.module ? PtxListing(*code.module, code.entry.index).digest()
                     : digestOf(*code.data, *code.selection.function);
}

static std::vector<Sketch> sketchesOf(Build &build, const Entries &entries) {
  std::vector<Sketch> sketches;
  for (const Entry *entry : entries)
    sketches.emplace_back(build.load(*entry));
  return sketches;
}

Pairing diff::pairBySimilarity(Build &a, const Entries &inA, Build &b, const Entries &inB,
                               uint32_t least) {
  Pairing pairing(inA.size(), inB.size());
  if (inA.empty() || inB.empty())
    return pairing;
  std::vector<Sketch> left = sketchesOf(a, inA), right = sketchesOf(b, inB);
  std::multimap<Hash, uint32_t> copies;
  for (uint32_t j = 0; j < right.size(); ++j)
    copies.emplace(right[j].digest, j);
  for (uint32_t i = 0; i < left.size(); ++i)
    if (auto copy = copies.lower_bound(left[i].digest);
        copy != copies.end() && copy->first == left[i].digest)
      pairing.add(i, copies.extract(copy).mapped());

  struct Candidate {
    uint32_t similarity, a, b;
  };
  // So that memory grows with the number of functions, and not with its square.
  constexpr size_t mostCandidates = 256;
  std::vector<Candidate> candidates;
  for (uint32_t i = 0; i < left.size(); ++i) {
    size_t first = candidates.size();
    for (uint32_t j = 0; j < right.size() && pairing.inB[i] == none; ++j)
      if (pairing.inA[j] == none)
        if (uint32_t similarity = left[i].similarity(right[j]); similarity >= least)
          candidates.push_back({similarity, i, j});
    std::ranges::stable_sort(std::span(candidates).subspan(first), std::greater(),
                             &Candidate::similarity);
    candidates.resize(std::min(candidates.size(), first + mostCandidates));
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::similarity);
  for (Candidate candidate : candidates)
    if (pairing.areFree(candidate.a, candidate.b))
      pairing.add(candidate.a, candidate.b);
  return pairing;
}
