#include "lowering/LineTable.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/DataExtractor.h"

#include <algorithm>

using namespace resass;

namespace {
/// Runs DWARF's line program. Each sequence starts at an address that a relocation ties to a
/// function.
class LineProgram {
public:
  LineProgram(const Cubin &cubin, const elf::Section &table, const elf::Section &relocations)
      : cubin(cubin), data(asText(table.contents), true, 8) {
    for (const elf::Relocation &entry :
         elf::readRelocations(relocations.type, relocations.contents))
      if (entry.symbol < cubin.symbols.size())
        sectionAt[entry.offset] = cubin.symbols[entry.symbol].section;
  }

  std::map<uint32_t, std::vector<uint32_t>> run() {
    for (const Function &function : cubin.functions)
      lines[function.section].resize(function.instructionCount());
    while (data.isValidOffsetForDataOfSize(offset, 16))
      runUnit();
    return std::move(lines);
  }

private:
  void runUnit() {
    uint64_t end = data.getU32(&offset);
    end = std::min<uint64_t>(end + offset, data.size());
    offset += 2;
    uint64_t start = data.getU32(&offset);
    start += offset;
    step = data.getU8(&offset);
    ++offset;
    auto lineBase = static_cast<int8_t>(data.getU8(&offset));
    unsigned lineRange = std::max<unsigned>(data.getU8(&offset), 1);
    unsigned firstSpecial = data.getU8(&offset);
    uint64_t operandCounts = offset;

    for (offset = start; offset < end;) {
      unsigned opcode = data.getU8(&offset);
      if (opcode >= firstSpecial) {
        address += (opcode - firstSpecial) / lineRange * step;
        line += lineBase + (opcode - firstSpecial) % lineRange;
        addRow();
      } else if (opcode == llvm::dwarf::DW_LNS_extended_op) {
        runExtended();
      } else if (opcode == llvm::dwarf::DW_LNS_copy) {
        addRow();
      } else if (opcode == llvm::dwarf::DW_LNS_advance_pc) {
        address += data.getULEB128(&offset) * step;
      } else if (opcode == llvm::dwarf::DW_LNS_advance_line) {
        line += data.getSLEB128(&offset);
      } else if (opcode == llvm::dwarf::DW_LNS_const_add_pc) {
        address += (255 - firstSpecial) / lineRange * step;
      } else if (opcode == llvm::dwarf::DW_LNS_fixed_advance_pc) {
        address += data.getU16(&offset);
      } else {
        uint64_t at = operandCounts + opcode - 1;
        for (unsigned count = data.getU8(&at); count; --count)
          data.getULEB128(&offset);
      }
    }
    offset = end;
  }

  void runExtended() {
    uint64_t next = data.getULEB128(&offset);
    next += offset;
    unsigned opcode = data.getU8(&offset);
    if (opcode == llvm::dwarf::DW_LNE_set_address) {
      section = sectionAt[offset];
      address = rowAddress = data.getU64(&offset);
      rowLine = 0;
    } else if (opcode == llvm::dwarf::DW_LNE_end_sequence) {
      addRow();
      line = 1;
    }
    offset = std::max(offset, next);
  }

  /// A row lasts until the next.
  void addRow() {
    std::vector<uint32_t> &ofFunction = lines[section];
    uint64_t end = std::min<uint64_t>(address / instructionBytes, ofFunction.size());
    for (uint64_t i = rowAddress / instructionBytes; i < end; ++i)
      ofFunction[i] = rowLine;
    rowAddress = address;
    rowLine = line;
  }

  const Cubin &cubin;
  llvm::DataExtractor data;
  std::map<uint64_t, uint32_t> sectionAt;
  std::map<uint32_t, std::vector<uint32_t>> lines;
  uint64_t offset = 0, step = 1, address = 0, rowAddress = 0;
  uint32_t section = 0, line = 1, rowLine = 0;
};
} // namespace

std::map<uint32_t, std::vector<uint32_t>> lowering::readLineTable(const Cubin &cubin) {
  const elf::Section *table = cubin.elf.find(".debug_line");
  const elf::Section *relocations = cubin.elf.find(".rela.debug_line");
  if (!table || !relocations)
    return {};
  return LineProgram(cubin, *table, *relocations).run();
}
