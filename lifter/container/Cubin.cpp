#include "lifter/container/Cubin.h"

#include "lifter/container/Limits.h"

#include <algorithm>

using namespace resass;

static Architecture readArchitecture(const elf::File &file) {
  uint32_t flags = file.header.flags;
  if (file.header.abiVersion <= 7)
    return {flags & 0xff, (flags & 0x800) != 0};
  if (file.header.abiVersion != 8)
    throw Decline("unsupported-abi", "The cubin has ELF ABI version " +
                                         std::to_string(file.header.abiVersion) +
                                         ", and resass reads versions 7 and 8.");
  Architecture architecture{flags >> 8 & 0xff, (flags & 8) != 0};
  // CUDA 13 moved the `a` suffix from the flags to an attribute.
  constexpr uint8_t specificTarget = 9;
  if (const elf::Section *section = file.find(".nv.compat"))
    for (const info::Record &record : info::readRecords(section->contents))
      architecture.specific |= record.attribute == specificTarget && record.value == 1;
  return architecture;
}

static void readFunctionInfo(Bytes section, Function &function) {
  for (const info::Record &record : info::readRecords(section)) {
    switch (record.attribute) {
    case info::MaxThreads:
      function.maxThreads = {record.word(0), record.word(1), record.word(2)};
      break;
    case info::RequiredThreads:
      function.requiredThreads = {record.word(0), record.word(1), record.word(2)};
      break;
    case info::ParameterBank:
      function.parameterBase = record.word(1) & 0xffff;
      function.parameterBytes = record.word(1) >> 16;
      break;
    case info::ParameterInfo:
      function.parameters.push_back({record.word(1) >> 16, record.word(2) >> 18});
      break;
    case info::LargeParameterInfo:
      function.parameters.push_back({record.word(1) >> 16, record.word(2) & 0xffff});
      break;
    case info::IndirectBranchTargets:
      std::ranges::move(info::readIndirectBranches(record),
                        std::back_inserter(function.indirectBranches));
      break;
    default:
      break;
    }
  }
  std::ranges::sort(function.parameters, {}, &Function::Parameter::offset);
}

namespace {
/// Gathers what the sections and symbols of a cubin say about each code section.
class FunctionReader {
public:
  explicit FunctionReader(Cubin &cubin) : cubin(cubin) {}

  void read() {
    readCodeSections();
    for (const elf::Symbol &symbol : cubin.symbols)
      readSymbol(symbol);
    for (const elf::Section &section : cubin.elf.sections)
      readSection(section);
    for (Function &function : cubin.functions)
      if (function.name.empty())
        function.name = "section" + std::to_string(function.section);
  }

private:
  void readCodeSections() {
    const std::vector<elf::Section> &sections = cubin.elf.sections;
    for (const elf::Section &section : sections) {
      if (section.type != elf::ProgramBits || !(section.flags & elf::executableFlag))
        continue;
      limits::check(section.size, limits::functionBytes, "the size of a function");
      charge(section.size + section.title.size());
      std::string_view name = section.title;
      if (name.starts_with(".text."))
        name.remove_prefix(6);
      cubin.functions.push_back({.name = std::string(name),
                                 .section = static_cast<uint32_t>(&section - sections.data()),
                                 .code = section.contents,
                                 .registers = section.info >> 24});
    }
  }

  /// Sections that overlap could make a small file cost any amount of work.
  void charge(uint64_t bytes) {
    charged += bytes;
    if (charged > 2 * cubin.bytes().size())
      throw InputError("corrupt: the cubin's sections overlap");
  }

  Function *inSection(uint32_t section) {
    auto found = std::ranges::lower_bound(cubin.functions, section, {}, &Function::section);
    return found != cubin.functions.end() && found->section == section ? &*found : nullptr;
  }

  void readSymbol(const elf::Symbol &symbol) {
    constexpr uint8_t entryPoint = 0x10;
    Function *function = inSection(symbol.section);
    if (!function || symbol.type != elf::functionSymbol || symbol.value >= function->code.size())
      return;
    if (symbol.value != 0)
      return function->subroutines.push_back({symbol.name, static_cast<uint32_t>(symbol.value)});
    if (function->isKernel)
      return;
    function->isKernel = symbol.other & entryPoint;
    // The driver finds a kernel by its symbol, whatever its section is called.
    if (function->isKernel && !symbol.name.empty()) {
      charge(symbol.name.size());
      function->name = symbol.name;
    }
  }

  void readSection(const elf::Section &section) {
    Function *function = inSection(section.info);
    if (section.type == elf::CudaInfo) {
      charge(section.size);
      if (function)
        readFunctionInfo(section.contents, *function);
      else
        readImageInfo(section.contents);
    } else if (function && section.title.starts_with(".nv.shared.")) {
      function->sharedBytes = section.size;
    } else if (function && section.title.starts_with(".nv.constant2.")) {
      charge(section.size);
      function->constants = section.contents;
    } else if (function && elf::relocationSize(section.type)) {
      charge(section.size);
      for (const elf::Relocation &entry : elf::readRelocations(section.type, section.contents))
        function->relocations.push_back(entry);
    }
  }

  /// These attributes are pairs of a symbol's index and a value.
  void readImageInfo(Bytes section) {
    for (const info::Record &record : info::readRecords(section)) {
      bool isStack = record.attribute == info::FrameSize || record.attribute == info::MinStackSize;
      if ((!isStack && record.attribute != info::RegisterCount) ||
          record.word(0) >= cubin.symbols.size())
        continue;
      const elf::Symbol &symbol = cubin.symbols[record.word(0)];
      Function *function = inSection(symbol.section);
      constexpr uint32_t unknownSize = UINT32_MAX;
      if (!function || symbol.value != 0 || record.word(1) == unknownSize)
        continue;
      if (isStack)
        function->stackBytes = std::max(function->stackBytes, record.word(1));
      else
        function->registers = record.word(1);
    }
  }

  Cubin &cubin;
  uint64_t charged = 0;
};
} // namespace

Cubin::Cubin(Bytes bytes) : elf(bytes) {
  if (elf.header.machine != elf::cudaMachine)
    throw InputError("corrupt: an image is not a cubin");
  // The program headers come last, so this finds a file that lost only its end.
  elf.segments();
  architecture = readArchitecture(elf);
  symbols = elf.symbols();
  FunctionReader(*this).read();
}
