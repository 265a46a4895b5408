#include "diff/PtxFlow.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

using namespace resass;
using namespace resass::diff;

bool PtxStep::has(std::string_view part) const {
  return std::ranges::any_of(std::views::split(opcode, '.'),
                             [&](auto own) { return std::ranges::equal(own, part); });
}

bool PtxStep::isOneOf(std::initializer_list<std::string_view> operations) const {
  return std::ranges::count(operations, opcode.substr(0, opcode.find('.')));
}

static bool onlyComputes(const PtxStep &step) {
  if (step.isOneOf({"ld"}))
    return step.has("param") || step.has("const");
  return !step.has("cc") &&
         step.isOneOf({"mov", "cvt",  "cvta", "add",  "sub",     "mul",  "mad",  "fma",   "div",
                       "rem", "abs",  "neg",  "min",  "max",     "and",  "or",   "xor",   "not",
                       "shl", "shr",  "shf",  "lop3", "prmt",    "setp", "set",  "selp",  "bfe",
                       "bfi", "popc", "clz",  "brev", "bfind",   "rcp",  "sqrt", "rsqrt", "ex2",
                       "lg2", "sin",  "cos",  "tanh", "copysign"});
}

/// Clocks, the arguments of a call, and the registers of inline assembly can change unseen.
static bool isSteady(const PtxWord &word) {
  if (word.isRegister || (word.text[0] <= '9' && word.text[0] > '%') ||
      std::string_view("[]{}|!;").find(word.text[0]) != std::string_view::npos)
    return true;
  if (word.text[0] != '%')
    return word.name != none;
  return std::ranges::count(std::array{"%tid", "%ntid", "%ctaid", "%nctaid", "%laneid"},
                            word.text.substr(0, word.text.find('.')));
}

PtxStep::PtxStep(const PtxLine &line)
    : words(line.words), reads(words.size(), none), defines(reads) {
  if (words.size() < 2 || words[0].text[0] == '.' || words.back().text != ";")
    return;
  if (words[0].text == "@" && words.size() > 3)
    guard = words.first(words[1].text == "!" ? 3 : 2);
  opcode = words[guard.size()].text;
  size_t begin = guard.size() + 1;
  int depth = 0;
  for (size_t i = begin; i < words.size(); ++i) {
    std::string_view text = words[i].text;
    depth +=
        (text == "[" || text == "{" || text == "(") - (text == "]" || text == "}" || text == ")");
    if (i > begin && (i + 1 == words.size() || (text == "," && !depth))) {
      operands.push_back(words.subspan(begin, i - begin));
      begin = i + 1;
    }
  }
  isAnchor = operands.size() < 2 || !onlyComputes(*this) ||
             !std::ranges::all_of(guard | std::views::drop(1), isSteady) ||
             !std::ranges::all_of(operands | std::views::join, isSteady);
}

PtxFlow::PtxFlow(const PtxListing &listing) : steps(listing.lines.begin(), listing.lines.end()) {
  isUnderstood = findBlocks() && findValues();
}

bool PtxFlow::findBlocks() {
  std::vector<flow::Block> &blocks = flow.blocks;
  std::map<uint32_t, uint32_t> labels;
  auto leaves = [](const PtxStep &step) { return step.isOneOf({"bra", "ret", "exit", "trap"}); };
  for (uint32_t i = 0; i < steps.size(); ++i) {
    const PtxStep &step = steps[i];
    if (step.isOneOf({"brx", "wgmma", "tcgen05"}))
      return false;
    bool isLabel = step.words.size() == 2 && step.words[1].text == ":";
    bool isEntry = !i || std::ranges::any_of(step.words, [](const PtxWord &word) {
      return word.text == ".entry" || word.text == ".func";
    });
    if (isEntry || isLabel || leaves(steps[i - 1]))
      blocks.push_back({.begin = i, .isEntry = isEntry});
    blocks.back().end = i + 1;
    // Inline assembly repeats a label in scopes of its own, which leaves its branches in doubt.
    if (isLabel && !labels.emplace(step.words[0].name, blocks.size() - 1).second)
      return false;
  }
  predecessors.resize(blocks.size());
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    const PtxStep &last = steps[blocks[block].end - 1];
    if (last.isOneOf({"bra"})) {
      auto target = last.operands.empty() ? labels.end() : labels.find(last.operands[0][0].name);
      if (target == labels.end())
        return false;
      blocks[block].successors.push_back(target->second);
      steps[blocks[block].end - 1].isAnchor = !last.guard.empty();
      steps[blocks[target->second].begin].isAnchor = false;
    }
    if (block + 1 < blocks.size() && !blocks[block + 1].isEntry &&
        (!leaves(last) || !last.guard.empty()))
      blocks[block].successors.push_back(block + 1);
    for (uint32_t successor : blocks[block].successors)
      predecessors[successor].push_back(block);
  }
  nameBlocks();
  return true;
}

void PtxFlow::nameBlocks() {
  uint32_t count = 0;
  for (const flow::Block &block : flow.blocks) {
    bool isDetour = block.successors.size() == 1 && predecessors[names.size()].size() == 1 &&
                    std::none_of(steps.begin() + block.begin, steps.begin() + block.end,
                                 std::mem_fn(&PtxStep::isAnchor));
    names.push_back(isDetour ? none : count++);
  }
}

uint32_t PtxFlow::namedFrom(uint32_t block) const {
  while (names[block] == none)
    block = flow.blocks[block].successors[0];
  return block;
}

Hash PtxFlow::edgeName(uint32_t from, uint32_t to) const {
  while (names[from] == none)
    to = std::exchange(from, predecessors[from][0]);
  return mixAll(0, names[from], flow.blocks[from].successors[0] == to);
}

bool PtxFlow::findValues() {
  constexpr uint32_t mostValues = 1 << 22;
  struct Pending {
    uint32_t block, reg;
    size_t join;
  };
  std::vector<Pending> pending;
  // For each block, the latest value of each register that it has met.
  std::vector<std::map<uint32_t, uint32_t>> latest(flow.blocks.size());
  joins.resize(flow.blocks.size());
  auto read = [&](uint32_t block, uint32_t reg) {
    auto [known, isNew] = latest[block].try_emplace(reg, valueCount);
    if (isNew) {
      pending.push_back({block, reg, joins[block].size()});
      joins[block].push_back({valueCount++});
    }
    return known->second;
  };
  for (uint32_t block = 0; block < flow.blocks.size(); ++block) {
    for (uint32_t i = flow.blocks[block].begin; i < flow.blocks[block].end; ++i) {
      PtxStep &step = steps[i];
      // The first operand of an unknown instruction is taken to be both read and written.
      PtxStep::Words first = step.operands.empty() || step.operands[0][0].text == "["
                                 ? PtxStep::Words()
                                 : step.operands[0];
      bool overwrites =
          step.guard.empty() &&
          (onlyComputes(step) || step.isOneOf({"ld", "atom", "shfl", "vote", "mma", "ldmatrix"}));
      auto isInFirst = [&](size_t n) {
        return !first.empty() && &step.words[n] >= &first.front() &&
               &step.words[n] <= &first.back();
      };
      for (size_t n = 0; n < step.words.size(); ++n)
        if (step.words[n].isRegister && !(overwrites && isInFirst(n)))
          step.reads[n] = read(block, step.words[n].name);
      for (size_t n = 0; n < step.words.size(); ++n)
        if (step.words[n].isRegister && isInFirst(n))
          step.defines[n] = latest[block][step.words[n].name] = valueCount++;
    }
  }
  while (!pending.empty() && valueCount < mostValues) {
    auto [block, reg, join] = pending.back();
    pending.pop_back();
    for (uint32_t predecessor : predecessors[block]) {
      uint32_t value = read(predecessor, reg);
      joins[block][join].incoming.push_back(value);
    }
  }
  return pending.empty();
}
