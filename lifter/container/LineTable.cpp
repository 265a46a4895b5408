#include "lifter/container/LineTable.h"

#include <algorithm>

using namespace resass;

namespace {
/// Runs DWARF's line program. Each sequence starts at an address that a relocation ties to a
/// function.
class LineProgram {
public:
  LineProgram(const Cubin &cubin, Bytes data, LineTable &table)
      : data(data), table(table), budget(4 * cubin.bytes().size()) {
    for (const char *title : {".rel.debug_line", ".rela.debug_line"})
      if (const elf::Section *found = cubin.elf.find(title);
          found && elf::relocationSize(found->type))
        for (const elf::Relocation &entry : elf::readRelocations(found->type, found->contents))
          if (entry.symbol < cubin.symbols.size())
            starts[entry.offset] = {cubin.symbols[entry.symbol].section,
                                    cubin.symbols[entry.symbol].value + entry.addend};
  }

  void run() {
    constexpr uint64_t shortestUnit = 16;
    while (offset + shortestUnit <= data.size())
      runUnit();
  }

private:
  struct Row {
    uint64_t address = 0;
    uint32_t file = 1, line = 1;
  };
  enum Opcode : uint8_t {
    Extended,
    Copy,
    AdvanceAddress,
    AdvanceLine,
    SetFile,
    AddConstant = 8,
    AddFixed
  };
  enum ExtendedOpcode : uint8_t { EndSequence = 1, SetAddress };

  template <typename T>
  T next() {
    return load<T>(data, (offset += sizeof(T)) - sizeof(T), "a part of the line table");
  }

  uint64_t nextVariable(bool isSigned = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      auto byte = next<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte < 0x80)
        return isSigned && byte & 0x40 && shift < 64 ? value | ~uint64_t{0} << shift : value;
    }
    throw InputError("corrupt: a number in the line table is too long");
  }

  std::string nextText() {
    std::string text;
    while (char letter = next<char>())
      text += letter;
    return text;
  }

  /// Rows or names that repeat could make a small table cost any amount of work.
  void charge(uint64_t work) {
    if (work > budget)
      throw InputError("corrupt: the line table is out of proportion to the code");
    budget -= work;
  }

  void readPaths() {
    std::vector<std::string> folders{""};
    for (std::string folder; !(folder = nextText()).empty();)
      folders.push_back(folder.ends_with('/') ? folder : folder + '/');
    firstPath = table.paths.size();
    for (std::string name; !(name = nextText()).empty();) {
      uint64_t folder = nextVariable();
      bool isWhole = name.starts_with('/') || folder >= folders.size();
      charge(table.paths.emplace_back(isWhole ? name : folders[folder] + name).size());
      // Its time and size.
      nextVariable();
      nextVariable();
    }
  }

  void runUnit() {
    uint64_t end = next<uint32_t>();
    end += offset;
    auto version = next<uint16_t>();
    if (version < 2 || version > 4)
      throw InputError("the line table has DWARF version " + std::to_string(version));
    uint64_t start = next<uint32_t>();
    start += offset;
    uint64_t step = next<uint8_t>();
    offset += version < 4 ? 1 : 2;
    auto lineBase = next<int8_t>();
    unsigned lineRange = std::max<unsigned>(next<uint8_t>(), 1);
    unsigned firstSpecial = std::max<unsigned>(next<uint8_t>(), 1);
    Bytes operandCounts = slice(data, offset, firstSpecial - 1, "a part of the line table");
    offset += operandCounts.size();
    readPaths();

    for (offset = std::max(offset, start); offset < end;) {
      unsigned opcode = next<uint8_t>();
      if (opcode >= firstSpecial) {
        state.address += (opcode - firstSpecial) / lineRange * step;
        state.line += lineBase + (opcode - firstSpecial) % lineRange;
        addRow();
      } else if (opcode == Extended) {
        runExtended();
      } else if (opcode == Copy) {
        addRow();
      } else if (opcode == AdvanceAddress) {
        state.address += nextVariable() * step;
      } else if (opcode == AdvanceLine) {
        state.line += nextVariable(true);
      } else if (opcode == SetFile) {
        state.file = nextVariable();
      } else if (opcode == AddConstant) {
        state.address += (255 - firstSpecial) / lineRange * step;
      } else if (opcode == AddFixed) {
        state.address += next<uint16_t>();
      } else {
        for (unsigned count = operandCounts[opcode - 1]; count; --count)
          nextVariable();
      }
    }
  }

  void runExtended() {
    uint64_t end = std::min<uint64_t>(nextVariable(), data.size());
    end += offset;
    auto opcode = next<uint8_t>();
    if (opcode == SetAddress) {
      auto [target, address] = starts[offset];
      if (target != section)
        row.line = 0;
      section = target;
      state.address = address + next<uint64_t>();
    } else if (opcode == EndSequence) {
      addRow();
      state = {};
      row.line = 0;
    }
    offset = std::max(offset, end);
  }

  /// A row lasts until the next.
  void addRow() {
    if (auto found = table.functions.find(section); found != table.functions.end() && row.line) {
      auto &[lines, files] = found->second;
      uint64_t end = std::min<uint64_t>(state.address / instructionBytes, lines.size());
      uint64_t path = firstPath + row.file - 1;
      for (uint64_t i = row.address / instructionBytes; i < end; ++i) {
        charge(1);
        lines[i] = row.line;
        files[i] = row.file && path < table.paths.size() ? path : 0;
      }
    }
    row = state;
  }

  Bytes data;
  LineTable &table;
  uint64_t budget;
  /// By the place of a relocation, the section and the address in it.
  std::map<uint64_t, std::pair<uint32_t, uint64_t>> starts;
  uint64_t offset = 0, firstPath = 0;
  uint32_t section = 0;
  Row state, row{.line = 0};
};
} // namespace

LineTable::LineTable(const Cubin &cubin) {
  for (const Function &function : cubin.functions) {
    std::vector<uint32_t> unknown(function.instructionCount());
    functions[function.section] = {unknown, unknown};
  }
  if (const elf::Section *section = cubin.elf.find(".debug_line"))
    LineProgram(cubin, section->contents, *this).run();
}
