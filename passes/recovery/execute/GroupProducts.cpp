// Hopper's products, which four warps make together from tiles in shared memory.

#include "dialects/thread/Descriptor.h"
#include "passes/recovery/execute/Machine.h"
#include "support/Error.h"

using namespace resass::recovery;

static constexpr unsigned groupWarps = 4, warpRows = 16, lineWords = 8;

/// The rows from `first` on, as `multiply` lists them.
std::vector<Expr> Machine::readFactor(const Statement &statement, unsigned side, unsigned warp,
                                      unsigned first, unsigned rows) {
  unsigned place = side ? statement.operands.size() - statement.resultCount - 2 : 0;
  Expr bits = ofWarp(statement, place, warp);
  auto half = [&](unsigned which) -> uint64_t {
    return concreteAddress(terms.half(bits, which), 1);
  };
  thread::Descriptor tile(half(0) | half(1) << 32, statement.transposes[side]);
  if (tile.hasBaseOffset)
    throw Decline("shared-address", "A product's tile begins within its swizzle's pattern.",
                  statement.address);

  std::vector<Expr> words;
  auto read = [&](unsigned line, unsigned byte) {
    words.push_back(state.shared.readForProduct(terms, tile.addressOf(line, byte), warp));
  };
  for (unsigned row = first; row < first + rows; row += tile.isTransposed ? 2 : 1)
    for (unsigned i = 0; i < (tile.isTransposed ? 2 : 1) * lineWords; ++i)
      tile.isTransposed ? read(i, 2 * row) : read(row, 4 * i);

  // The warps mostly read the same second factor.
  auto &[source, lines] = factors.at(side);
  if (source.first == words && source.second == tile.isTransposed)
    return lines;
  lines.clear();
  for (unsigned row = 0; row < rows; ++row) {
    std::array<Expr, lineWords> line{};
    for (auto [i, word] : llvm::enumerate(line)) {
      auto element = [&](size_t key) {
        return terms.half(words[size_t{row / 2} * 2 * lineWords + key], row % 2);
      };
      word = tile.isTransposed ? terms.pack(element(2 * i), element(2 * i + 1))
                               : words[size_t{row} * lineWords + i];
    }
    lines.push_back(terms.make(Opcode::List, 0, line));
  }
  source = {std::move(words), tile.isTransposed};
  return lines;
}

void Machine::multiplyInGroup(const Statement &statement, unsigned first) {
  if (threads % (groupWarps * warpSize))
    throw Decline("block-size", "A product needs four warps.", statement.address);
  unsigned warp = first / warpSize, firstSum = statement.operands.size() - statement.resultCount;
  bool isHeld = firstSum > 3;
  std::vector<Expr> rows;
  if (!isHeld)
    rows = readFactor(statement, 0, warp, warp % groupWarps * warpRows, warpRows);
  for (unsigned row = 0; isHeld && row < warpRows; ++row)
    rows.push_back(heldLine(statement, first + row % 8 * quad, row / 8, 2, 2));
  terms.origin = statement.address;
  std::vector<Expr> columns =
      readFactor(statement, 1, warp, 0, (statement.isPaired() ? 4 : 2) * statement.resultCount);
  Expr adds = comparisons.plain(ofWarp(statement, firstSum - 1, warp));
  accumulate(statement, first, rows, columns,
             adds->is(Opcode::Const) ? adds : comparisons.decided(adds));
}
