#include "tools/resass/DiffText.h"

#include "diff/Rows.h"
#include "lifter/isa/Isa.h"

#include <format>

using namespace resass;
using cli::printable;

namespace {

class DiffPrinter {
public:
  static constexpr const char *bold = "1", *faint = "2", *red = "31", *green = "32", *yellow = "33",
                              *cyan = "36", *plain = "";

  explicit DiffPrinter(const cli::DiffStyle &style) : style(style) {}

  void paint(const char *colour, std::string_view text) {
    out += style.isColoured && *colour && !text.empty()
               ? std::format("\033[{}m{}\033[0m", colour, text)
               : std::string(text);
  }

  void printOutcome(const diff::Outcome &outcome) {
    printName("---", outcome.pair.a);
    printName("+++", outcome.pair.b);
    bool isReal = outcome.kind != diff::Outcome::Kind::Identical &&
                  outcome.kind != diff::Outcome::Kind::Rearranged;
    paint(isReal ? red : green, outcome.name());
    if (outcome.pair.basis == diff::Basis::Similarity)
      out += " (paired by similarity)";
    if (outcome.decline)
      out += std::format(" [{}]: {}", outcome.decline->cause, outcome.decline->what());
    if (const diff::Counts *counts = outcome.counts())
      out += ": " + cli::describeCounts(*counts);
    out += '\n';
    for (const diff::Reason &reason : outcome.reasons)
      paint(red, "  " + printable(reason.text) + "\n");
    if (outcome.comparison)
      printResources(*outcome.comparison);
    if (outcome.comparison && !style.isBrief)
      printRows(*outcome.comparison);
    if (outcome.ptx && !style.isBrief)
      printPtx(*outcome.ptx);
    out += '\n';
  }

  std::string out;

private:
  void printName(const char *mark, const diff::Code &code) {
    if (code)
      paint(bold,
            printable(std::format("{} {} {}", mark, code.entry.target, code.entry.name)) + "\n");
  }

  void printResources(const diff::Comparison &comparison) {
    for (size_t i = 0; i < comparison.a.resources.size(); ++i) {
      const diff::Resource &left = comparison.a.resources[i], &right = comparison.b.resources[i];
      if (left.amount != right.amount && !left.isInterface)
        out += std::format("  {:<22} {:>6} -> {}\n", left.label, left.amount, right.amount);
    }
  }

  /// Prints the rows that differ and those around them, and tells `print` which start a stretch.
  void printAround(const auto &rows, const auto &differencesOf, const auto &print) {
    std::vector<bool> isShown(rows.size());
    for (size_t i = 0, end = 0; i < rows.size(); ++i) {
      if (!(differencesOf(rows[i]) & ~style.hidden))
        continue;
      end = std::max<size_t>(end, i - std::min<size_t>(i, style.context));
      for (; end < std::min<uint64_t>(rows.size(), uint64_t{i} + style.context + 1); ++end)
        isShown[end] = true;
    }
    for (size_t i = 0; i < rows.size(); ++i)
      if (isShown[i])
        print(rows[i], i == 0 || !isShown[i - 1]);
  }

  void printRows(const diff::Comparison &comparison) {
    printAround(
        pairedRows(comparison),
        [&](diff::Row row) { return changeOf(comparison, row).differences; },
        [&](diff::Row row, bool isFirst) {
          if (isFirst)
            printPlace(comparison, row);
          printRow(comparison, row);
        });
  }

  void printPtx(const diff::PtxComparison &comparison) {
    using Line = diff::PtxComparison::Line;
    printAround(comparison.lines, std::mem_fn(&Line::differences), [&](Line line, bool isFirst) {
      if (isFirst)
        paint(cyan, "@@ PTX @@\n");
      bool differs = line.differences & ~style.hidden,
           isReal = line.differences & diff::realDifferences;
      auto print = [&](const char *colour, const char *mark, const diff::PtxLine &text) {
        paint(colour, mark + printable(text.text()) + "\n");
      };
      if (line.row.a != diff::none && differs)
        print(isReal ? red : yellow, isReal ? "- " : "< ", comparison.a.lines[line.row.a]);
      if (line.row.b != diff::none && differs)
        print(isReal ? green : yellow, isReal ? "+ " : "> ", comparison.b.lines[line.row.b]);
      else if (line.row.b != diff::none)
        print(plain, "  ", comparison.b.lines[line.row.b]);
    });
  }

  void printPlace(const diff::Comparison &comparison, diff::Row row) {
    const diff::Program &program = row.a != diff::none ? comparison.a : comparison.b;
    uint32_t block = program.blockOf[row.a != diff::none ? row.a : row.b];
    auto start = [&](uint32_t index) {
      return program.flow.blocks[index].begin * instructionBytes;
    };
    std::string place = std::format("@@ block {:04x}", start(block));
    if (uint32_t loop = program.loops.innermost[block]; loop != diff::none)
      place += std::format(", in the loop at {:04x}", start(program.loops.all[loop].header));
    paint(cyan, place + " @@\n");
  }

  void printRow(const diff::Comparison &comparison, diff::Row row) {
    diff::Change change = changeOf(comparison, row);
    change.differences &= ~style.hidden;
    if (!change.differences)
      return printLine(comparison, ' ', plain, row, {});
    if (change.differences == diff::Reordered)
      return printLine(comparison, '~', yellow, row, change);
    bool isReal = change.differences & diff::realDifferences;
    if (row.a != diff::none)
      printLine(comparison, isReal ? '-' : '<', isReal ? red : yellow, {row.a, diff::none},
                row.b == diff::none ? change : diff::Change{0, change.realPorts});
    if (row.b != diff::none)
      printLine(comparison, isReal ? '+' : '>', isReal ? green : yellow, {diff::none, row.b},
                change);
  }

  void printLine(const diff::Comparison &comparison, char mark, const char *colour, diff::Row row,
                 diff::Change change) {
    constexpr size_t textWidth = 56;
    auto address = [](uint32_t index) {
      return index == diff::none ? "" : std::format("{:04x}", index * instructionBytes);
    };
    const diff::Program &program = row.b != diff::none ? comparison.b : comparison.a;
    uint32_t index = row.b != diff::none ? row.b : row.a;
    std::string start = std::format("{} {:>5} {:>5}  ", mark, address(row.a), address(row.b));
    if (!(style.hidden & diff::Scheduling)) {
      isa::print(program.code[index].control, start);
      start += ' ';
    }
    paint(colour, start);

    std::string text = program.text(index), note;
    size_t done = 0;
    for (diff::OperandSpan span : diff::findOperands(program.code[index], text)) {
      if (!(change.realPorts >> span.port & 1))
        continue;
      paint(colour, text.substr(done, span.begin - done));
      paint(std::format("{};7", colour).c_str(), text.substr(span.begin, span.end - span.begin));
      done = span.end;
    }
    paint(colour, text.substr(done));

    for (size_t bit = 0; bit < diff::differenceNames.size(); ++bit)
      if ((change.differences & ~(diff::Removed | diff::Added)) >> bit & 1)
        (note += note.empty() ? "" : ", ") += diff::differenceNames[bit];
    const diff::Reference &reference = program.references.all[index];
    if (!reference.name.empty() && change.realPorts >> (diff::Input::Operand + reference.slot) & 1)
      note = "(" + printable(reference.name) + ") " + note;
    if (!note.empty())
      paint(faint, std::string(textWidth - std::min(textWidth - 1, text.size()), ' ') + note);
    out += '\n';
  }

  const cli::DiffStyle &style;
};

} // namespace

std::string cli::printable(std::string_view text, std::string_view reserved) {
  std::string result;
  for (char letter : text)
    result += letter < ' ' || letter > '~' || reserved.find(letter) != reserved.npos
                  ? std::format("\\x{:02x}", static_cast<uint8_t>(letter))
                  : std::string(1, letter);
  return result;
}

static void appendCount(std::string &list, uint32_t count, const char *name) {
  if (count)
    list += std::format("{}{} {}", list.empty() ? "" : ", ", count, name);
}

std::string cli::describeCounts(const diff::Counts &counts) {
  std::string list;
  appendCount(list, counts.changed, "changed");
  appendCount(list, counts.removed, "removed");
  appendCount(list, counts.added, "added");
  for (size_t bit = 0; bit < counts.cosmetic.size(); ++bit)
    appendCount(list, counts.cosmetic[bit], diff::differenceNames[bit]);
  appendCount(list, counts.same, "same");
  return list;
}

std::string cli::describeCounts(const diff::Tally &tally) {
  std::string list;
  for (size_t kind = 0; kind < tally.counts.size(); ++kind)
    appendCount(list, tally.counts[kind], diff::Outcome::kindNames[kind]);
  return list;
}

std::string cli::describeOutcome(const diff::Outcome &outcome, const DiffStyle &style) {
  DiffPrinter printer(style);
  printer.printOutcome(outcome);
  return printer.out;
}

std::string cli::describeTally(const diff::Tally &tally, const DiffStyle &style) {
  DiffPrinter printer(style);
  printer.paint(DiffPrinter::bold, "Functions: " + describeCounts(tally) + ".\n");
  printer.paint(DiffPrinter::faint, std::string(diff::disclaimer) + "\n");
  return printer.out;
}
