// Operations in which the lanes of a warp exchange values.

#include "passes/recovery/execute/Machine.h"

#include "passes/recovery/execute/HalfSums.h"
#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

/// What `lane` holds of the transpose of an 8 x 8 matrix, of which each lane has one of `words`.
static Expr transposedWord(Terms &terms, llvm::ArrayRef<Expr> words, unsigned lane) {
  unsigned group = lane / quad, pair = lane % quad;
  auto element = [&](unsigned row) { return terms.half(words[row * quad + group / 2], group % 2); };
  return terms.pack(element(2 * pair), element(2 * pair + 1));
}

void Machine::loadMatrix(const Statement &statement, unsigned first) {
  for (unsigned matrix = 0; matrix < statement.resultCount; ++matrix) {
    Fragment words{};
    for (unsigned row = 0; row < 8; ++row) {
      uint32_t address = concreteAddress(operand(statement, 0, first + 8 * matrix + row), 16);
      for (unsigned i = 0; i < quad; ++i)
        words[row * quad + i] = state.shared.read(terms, address + 4 * i, first / warpSize);
    }
    auto &[source, turned] = transposed.at(matrix);
    if (statement.value && std::exchange(source, words) != words)
      for (auto [lane, word] : llvm::enumerate(turned))
        word = transposedWord(terms, words, lane);
    llvm::copy(statement.value ? turned : words, &at(statement.result + matrix, first));
  }
}

/// An operand that all lanes must agree on.
Expr Machine::ofWarp(const Statement &statement, unsigned i, unsigned warp) {
  llvm::ArrayRef<Expr> lanes(&at(statement.operands[i], warp * warpSize), warpSize);
  if (!llvm::all_equal(lanes))
    throw Decline("divergent-branch", "The lanes of a warp disagree on an operation of all.",
                  statement.address);
  return lanes.front();
}

void Machine::storeMatrix(const Statement &statement, unsigned first, Expr active) {
  Expr enabled = terms.both(active, comparisons.plain(ofWarp(statement, 1, first / warpSize)));
  for (unsigned matrix = 0; !enabled->isConst(0) && matrix + 2 < statement.operands.size();
       ++matrix) {
    llvm::ArrayRef<Expr> words(&at(statement.operands[2 + matrix], first), warpSize);
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      uint32_t row = concreteAddress(operand(statement, 0, first + 8 * matrix + lane / quad), 16);
      Expr word = statement.value ? transposedWord(terms, words, lane) : words[lane];
      state.shared.write(terms, row + 4 * (lane % quad), first / warpSize, false,
                         [&](Expr old) { return terms.select(enabled, word, old); });
    }
  }
}

/// What four lanes hold of a factor's line in so many operands, in the order in which it is summed.
Expr Machine::heldLine(const Statement &statement, unsigned lane, unsigned first, unsigned distance,
                       unsigned depth) {
  llvm::SmallVector<Expr, 2 * quad> words;
  for (unsigned i = 0; i < depth * quad; ++i)
    words.push_back(operand(statement, first + i / quad * distance, lane + i % quad));
  terms.origin = statement.definitions[first];
  return terms.make(Opcode::List, 0, words);
}

void Machine::multiply(const Statement &statement, unsigned first) {
  // Each register of a factor holds a piece of 8 lines. Two results are in each piece of rows.
  unsigned rowPieces = statement.resultCount / (statement.isPaired() ? 1 : 2);
  unsigned depth = (statement.operands.size() - statement.resultCount) / (rowPieces + 1);
  auto line = [&](unsigned group, unsigned firstRegister, unsigned distance) {
    return heldLine(statement, first + group * quad, firstRegister, distance, depth);
  };
  std::array<Expr, 16> rows{};
  std::array<Expr, 8> columns{};
  for (unsigned group = 0; group < 8; ++group) {
    for (unsigned piece = 0; piece < rowPieces; ++piece)
      rows[group + 8 * piece] = line(group, piece, rowPieces);
    columns[group] = line(group, rowPieces * depth, 1);
  }
  terms.origin = statement.address;
  accumulate(statement, first, rows, columns, terms.truth(true));
}

/// The operands end with the sums, to which the products are added if the statement `adds`.
void Machine::accumulate(const Statement &statement, unsigned first, llvm::ArrayRef<Expr> rows,
                         llvm::ArrayRef<Expr> columns, Expr adds) {
  bool isPaired = statement.isPaired();
  size_t firstSum = statement.operands.size() - statement.resultCount;
  Expr zero = terms.constant(0);
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    auto sum = [&](unsigned i, Expr start) {
      return terms.make(
          Opcode::Dot, 32,
          {rows[lane / quad + i / 2 % 2 * 8], columns[i / 4 * 8 + lane % quad * 2 + i % 2], start},
          statement.value);
    };
    for (unsigned i = 0; i < statement.resultCount; ++i) {
      Expr start = operand(statement, firstSum + i, first + lane);
      start = adds->isConst(1) ? start : terms.select(adds, start, zero);
      at(statement.result + i, first + lane) =
          isPaired ? roundedPair(terms,
                                 [&](unsigned half) {
                                   return sum(2 * i + half, unrounded(terms, start, half));
                                 })
                   : sum(i, start);
    }
  }
}

void Machine::runWarp(const Statement &statement, unsigned first, const Mask &active) {
  llvm::ArrayRef<Expr> lanes = llvm::ArrayRef(active).slice(first, warpSize);
  llvm::ArrayRef<Expr> inputs(&at(statement.operands[0], first), warpSize);
  bool isOfAny = statement.action == Action::Uniform || statement.action == Action::Ballot;
  if (!isOfAny && !llvm::all_equal(lanes))
    throw Decline("divergent-branch", "Only some lanes of a warp reach an operation of all.",
                  statement.address);
  if (statement.action == Action::StoreMatrix)
    return storeMatrix(statement, first, lanes.front());
  llvm::MutableArrayRef<Expr> results(&at(statement.result, first), warpSize);
  if (statement.action == Action::Uniform) {
    Expr common = nullptr;
    for (auto [lane, input] : llvm::zip(lanes, inputs))
      if (!lane->isConst(0))
        common = !common || common == input ? input : terms.undefined(Undefined::Register);
    llvm::fill(results, common ? common : inputs.front());
    return;
  }
  if (statement.action == Action::Ballot) {
    Expr bits = terms.constant(0);
    for (auto [number, lane, input] : llvm::enumerate(lanes, inputs))
      bits = terms.binary(
          Opcode::Or, bits,
          terms.select(terms.both(lane, input), terms.constant(1U << number), terms.constant(0)));
    bool agreed = llvm::all_equal(lanes) && llvm::all_equal(inputs);
    llvm::fill(results, agreed ? terms.select(terms.both(lanes.front(), inputs.front()),
                                              terms.constant(~0U), terms.constant(0))
                               : bits);
    return;
  }
  if (statement.action == Action::SumOfLanes) {
    Expr sum = terms.constant(0);
    for (Expr input : inputs)
      sum = terms.binary(Opcode::Add, sum, input);
    return llvm::fill(results, terms.seal(sum));
  }
  if (statement.action == Action::GroupProduct || statement.action == Action::GroupProductInHalves)
    return multiplyInGroup(statement, first);
  if (statement.action == Action::Mma || statement.action == Action::MmaInHalves)
    return multiply(statement, first);
  if (statement.action == Action::LoadMatrix)
    return loadMatrix(statement, first);
  for (auto [lane, result] : llvm::enumerate(results)) {
    if (statement.action == Action::Transpose) {
      result = transposedWord(terms, inputs, lane);
      continue;
    }
    Expr source = operand(statement, 1, first + lane);
    if (!source->is(Opcode::Const))
      throw Decline("not-attention",
                    "A shuffle's source lane depends on more than the thread's id.",
                    statement.address);
    result = inputs[source->value % warpSize];
  }
}
