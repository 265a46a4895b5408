#include "diff/PairFunctions.h"

#include "diff/Fingerprints.h"
#include "lifter/flow/Code.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

/// The least similarity, in thousandths, at which functions with different names are a pair.
static constexpr uint32_t similarEnough = 600;

namespace {
/// How often each shape and mnemonic occurs, by hash.
struct Sketch {
  explicit Sketch(const Selection &selection) {
    if (!selection.cubin().architecture.isSupported())
      return;
    isa::Arch arch = flow::archOf(selection.cubin().architecture);
    isa::Instruction instruction;
    for (uint32_t i = 0; i < selection.function->instructionCount(); ++i) {
      uint32_t address = i * instructionBytes;
      if (!isa::decode(arch, flow::wordAt(*selection.function, address), address, instruction) ||
          instruction.mnemonic->name == "NOP")
        continue;
      ++counts[shapeOf(instruction, {}) % (counts.size() / 2)];
      ++counts[counts.size() / 2 + instruction.mnemonic->index % (counts.size() / 2)];
      total += 2;
    }
  }

  /// In thousandths.
  uint32_t similarity(const Sketch &other) const {
    uint32_t shared = 0;
    for (size_t i = 0; i < counts.size(); ++i)
      shared += std::min(counts[i], other.counts[i]);
    return shared ? uint64_t{2000} * shared / (total + other.total) : 0;
  }

  std::array<uint32_t, 512> counts{};
  uint32_t total = 0;
};

using Namesakes = std::vector<Selection>;
} // namespace

static std::map<std::string_view, Namesakes> byName(std::span<const Selection> functions) {
  std::map<std::string_view, Namesakes> groups;
  for (const Selection &selection : functions)
    groups[selection.function->name].push_back(selection);
  return groups;
}

static Architecture architectureOf(const Selection &selection) {
  return selection.cubin().architecture;
}

/// Keeps those of the best architecture, given that the other side has `others`.
static Namesakes inBestArchitecture(Namesakes namesakes, const Namesakes &others) {
  auto rank = [&](const Selection &selection) {
    Architecture own = architectureOf(selection);
    return std::tuple(own.isSupported(),
                      std::ranges::find(others, own, architectureOf) != others.end(), own);
  };
  auto best = rank(std::ranges::max(namesakes, {}, rank));
  std::erase_if(namesakes, [&](const Selection &each) { return rank(each) != best; });
  return namesakes;
}

/// Appends the pairs, most similar first, and then those that are left.
static void pairBySimilarity(const Namesakes &a, const Namesakes &b, uint32_t least,
                             FunctionPair::Basis basis, std::vector<FunctionPair> &pairs) {
  struct Candidate {
    uint32_t similarity, a, b;
  };
  std::vector<Candidate> candidates;
  if (a.size() == 1 && b.size() == 1 && least == 0) {
    candidates.push_back({});
  } else if (!a.empty() && !b.empty()) {
    std::vector<Sketch> sketches(b.begin(), b.end());
    for (uint32_t i = 0; i < a.size(); ++i) {
      Sketch sketch(a[i]);
      for (uint32_t j = 0; j < b.size(); ++j)
        if (uint32_t similarity = sketch.similarity(sketches[j]); similarity >= least)
          candidates.push_back({similarity, i, j});
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::similarity);
  Pairing pairing(a.size(), b.size());
  for (Candidate candidate : candidates)
    if (pairing.areFree(candidate.a, candidate.b))
      pairing.add(candidate.a, candidate.b);
  for (uint32_t i = 0; i < a.size(); ++i)
    pairs.push_back(pairing.inB[i] == none ? FunctionPair{.a = a[i]}
                                           : FunctionPair{a[i], b[pairing.inB[i]], basis});
  for (uint32_t j = 0; j < b.size(); ++j)
    if (pairing.inA[j] == none)
      pairs.push_back({.b = b[j]});
}

std::vector<Selection> diff::allFunctions(const Library &library, const Query &query) {
  std::vector<unsigned> numbers;
  library.forEachImage(query, [&](const LoadedImage &image) { numbers.push_back(image.number); });
  std::vector<Selection> functions;
  std::map<std::pair<std::string_view, Architecture>, std::vector<Bytes>> seen;
  for (unsigned number : numbers) {
    std::shared_ptr<const LoadedImage> image = library.selectImage({.image = number}).image;
    for (const Function &function : image->cubin.functions) {
      std::vector<Bytes> &copies = seen[{function.name, image->cubin.architecture}];
      if (std::ranges::any_of(copies,
                              [&](Bytes code) { return asText(code) == asText(function.code); }))
        continue;
      copies.push_back(function.code);
      functions.push_back({image, &function});
    }
  }
  if (functions.empty())
    throw InputError("the file holds no kernel");
  return functions;
}

std::vector<FunctionPair> diff::pairFunctions(std::span<const Selection> a,
                                              std::span<const Selection> b, bool mustPair) {
  std::map<std::string_view, Namesakes> groupsA = byName(a), groupsB = byName(b);
  mustPair |= groupsA.size() == 1 && groupsB.size() == 1;
  std::vector<FunctionPair> pairs;
  Namesakes leftA, leftB;
  for (const auto &[name, own] : groupsA) {
    auto other = groupsB.find(name);
    if (other == groupsB.end()) {
      std::ranges::move(inBestArchitecture(own, {}), std::back_inserter(leftA));
      continue;
    }
    pairBySimilarity(inBestArchitecture(own, other->second), inBestArchitecture(other->second, own),
                     0, FunctionPair::Basis::Name, pairs);
    groupsB.erase(other);
  }
  for (const auto &[name, own] : groupsB)
    std::ranges::move(inBestArchitecture(own, {}), std::back_inserter(leftB));
  pairBySimilarity(leftA, leftB, mustPair ? 0 : similarEnough, FunctionPair::Basis::Similarity,
                   pairs);
  return pairs;
}
