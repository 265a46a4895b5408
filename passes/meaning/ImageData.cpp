#include "passes/meaning/ImageData.h"

#include "dialects/sass/Image.h"
#include "passes/meaning/Context.h"

#include <bit>

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

namespace {
enum RelocationType : uint8_t {
  Address64 = 2,
  GenericAddress64 = 4,
  LowWordInInstruction = 56,
  HighWordInInstruction = 57,
  CallTarget = 58,
  WideCallTarget = 75,
};
} // namespace

/// The cubin, with zeros in place of the lifted code.
static std::vector<uint8_t> fileOf(sass::ImageOp image) {
  elf::Layout layout = sass::readImage(image);
  for (elf::Layout::Section &section : layout.sections)
    if (section.hasContents() && section.contents.empty())
      section.contents.resize(std::min<uint64_t>(section.size, layout.size));
  return layout.write();
}

static bool isVariableBank(const elf::Section &section) { return section.title == ".nv.constant3"; }

static bool isDeviceFunction(const elf::Symbol &symbol) {
  constexpr uint8_t entryPoint = 0x10;
  return symbol.type == elf::functionSymbol && !symbol.value && !(symbol.other & entryPoint);
}

std::vector<const elf::Symbol *> meaning::findPointedFunctions(const Cubin &cubin) {
  constexpr uint64_t loadedFlag = 2;
  llvm::SetVector<const elf::Symbol *, std::vector<const elf::Symbol *>> found;
  for (const elf::Section &section : cubin.elf.sections)
    if (elf::relocationSize(section.type) && section.info < cubin.elf.sections.size() &&
        cubin.elf.sections[section.info].flags & loadedFlag)
      for (const elf::Relocation &entry : elf::readRelocations(section.type, section.contents))
        if (entry.symbol < cubin.symbols.size() && isDeviceFunction(cubin.symbols[entry.symbol]) &&
            !entry.addend && entry.type != CallTarget && entry.type != WideCallTarget)
          found.insert(&cubin.symbols[entry.symbol]);
  return found.takeVector();
}

int32_t ImageData::addressOfFunction(const elf::Symbol &symbol) const {
  return static_cast<int32_t>((&symbol - cubin.symbols.data()) * instructionBytes);
}

ImageData::ImageData(sass::ImageOp image, ModuleOp module)
    : file(fileOf(image)), cubin(file), module(module) {
  for (const elf::Section &section : cubin.elf.sections)
    if (elf::relocationSize(section.type))
      for (const elf::Relocation &entry : elf::readRelocations(section.type, section.contents))
        if (entry.symbol < cubin.symbols.size())
          relocations[section.info][entry.offset] = entry;
  auto variables = llvm::filter_to_vector<0>(
      cubin.symbols, [&](const elf::Symbol &symbol) { return isVariable(symbol); });
  llvm::stable_sort(variables, [](const elf::Symbol &a, const elf::Symbol &b) {
    return std::pair(a.section, a.value) < std::pair(b.section, b.value);
  });
  for (const elf::Symbol &symbol : variables)
    addVariable(symbol);
}

bool ImageData::isVariable(const elf::Symbol &symbol) const {
  constexpr uint8_t sectionSymbol = 3;
  if (symbol.name.empty() || symbol.type == sectionSymbol ||
      symbol.section >= cubin.elf.sections.size())
    return false;
  const elf::Section &section = cubin.elf.sections[symbol.section];
  return section.title.starts_with(".nv.global") || isVariableBank(section);
}

void ImageData::addVariable(const elf::Symbol &symbol) {
  const elf::Section &section = cubin.elf.sections[symbol.section];
  if (symbol.value > section.size || symbol.size > section.size - symbol.value)
    throw InputError("corrupt: a variable lies outside its section");
  if (!addData(symbol.name, symbol.section, symbol.value, symbol.size, isVariableBank(section)) &&
      isVariableBank(section))
    throw Decline("function-pointer",
                  "The variable " + std::string(symbol.name) + " holds a function's address.");
}

bool ImageData::addData(StringRef name, uint32_t index, uint64_t offset, uint64_t bytes,
                        bool isConstant) {
  if (added.contains(name))
    return true;
  const elf::Section &section = cubin.elf.sections[index];
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  std::vector<int8_t> contents;
  if (section.hasContents())
    llvm::append_range(contents, section.contents.subspan(offset, bytes));
  SmallVector<int64_t> places;
  SmallVector<Attribute> pointers;
  const auto &entries = relocations[index];
  for (auto it = entries.lower_bound(offset); it != entries.lower_bound(offset + bytes); ++it) {
    const elf::Relocation &entry = it->second;
    const elf::Symbol &target = cubin.symbols[entry.symbol];
    if (entry.offset - offset + 8 > contents.size())
      return false;
    if (isDeviceFunction(target) && !entry.addend && entry.type == Address64) {
      int64_t address = addressOfFunction(target);
      std::memcpy(&contents[entry.offset - offset], &address, sizeof address);
      continue;
    }
    if (!isVariable(target) ||
        (entry.type != GenericAddress64 &&
         (entry.type != Address64 || isVariableBank(cubin.elf.sections[target.section]))))
      return false;
    places.push_back(static_cast<int64_t>(entry.offset - offset));
    pointers.push_back(FlatSymbolRefAttr::get(builder.getContext(), target.name));
    if (entry.addend)
      std::memcpy(&contents[places.back()], &entry.addend, sizeof entry.addend);
  }
  // The symbol's own alignment isn't recorded, so it gets the most that its place allows.
  uint64_t alignment =
      uint64_t{1} << std::countr_zero(
          offset | std::bit_floor(std::clamp<uint64_t>(section.alignment, 1, 4096)));
  auto data = builder.create<thread::DataOp>(
      builder.getUnknownLoc(), name, isConstant ? thread::Space::Constant : thread::Space::Global,
      bytes, alignment, nullptr, nullptr, nullptr, nullptr);
  if (isConstant)
    data.setAddress(offset);
  if (!places.empty() || llvm::any_of(contents, [](int8_t byte) { return byte != 0; }))
    data.setContents(ArrayRef(contents));
  if (!places.empty()) {
    data.setPointerOffsets(ArrayRef(places));
    data.setPointersAttr(builder.getArrayAttr(pointers));
  }
  added.insert(name);
  return true;
}

const Function &ImageData::describe(sass::FunctionOp function) const {
  for (const Function &candidate : cubin.functions)
    if (candidate.section == function.getSection())
      return candidate;
  throw InputError("the image has no section for " + function.getSymbol().str());
}

/// A function's own bank, or else its kernel's, or else the image's.
uint32_t ImageData::findBank(Context &c, unsigned bank) const {
  std::string title = ".nv.constant" + std::to_string(bank);
  std::optional<uint32_t> found;
  int best = 0;
  for (auto [index, section] : llvm::enumerate(cubin.elf.sections)) {
    int rank = section.title == title                    ? 1
               : !section.title.starts_with(title + ".") ? 0
               : section.info == c.translation.source.getSection()
                   ? 3
                   : 2 * (section.info == kernelSection);
    if (rank > best)
      std::tie(found, best) = std::pair(index, rank);
  }
  if (!found)
    c.decline("constant bank " + Twine(bank) + ", which the cubin lacks");
  return *found;
}

Value ImageData::wordOfSymbol(Context &c, uint32_t index, int64_t addend, bool isUpper) {
  const elf::Symbol &symbol = cubin.symbols[index];
  if (symbol.type == elf::functionSymbol) {
    // Nothing needs a return address.
    if (addend)
      return c.create<thread::UndefinedOp>(c.getI32Type());
    if (!isDeviceFunction(symbol))
      c.decline("the address of " + StringRef(symbol.name));
    Value word = c.constant(isUpper ? 0 : addressOfFunction(symbol));
    if (!isUpper)
      functionWords[word] = symbol.name;
    return word;
  }
  if (!added.contains(symbol.name))
    c.decline("the address of " + StringRef(symbol.name));
  Value address = c.add(c.create<thread::AddressOfOp>(symbol.name), c.constant(addend, 64));
  return isUpper ? c.upperWord(address) : c.resize(address, 32);
}

Value ImageData::bankWord(Context &c, unsigned bank, int64_t offset) {
  uint32_t index = findBank(c, bank);
  Bytes contents = cubin.elf.sections[index].contents;
  if (offset < 0 || offset + 4 > std::ssize(contents))
    c.decline("a constant outside its bank");
  const auto &entries = relocations[index];
  auto found = entries.lower_bound(std::max<int64_t>(offset - 7, 0));
  if (found == entries.end() || found->first > static_cast<uint64_t>(offset))
    return c.constant(load<uint32_t>(contents, offset, "a constant"));
  const elf::Relocation &entry = found->second;
  if (entry.offset % 8 || (entry.type != Address64 && entry.type != GenericAddress64))
    c.decline("a constant that the loader fills in");
  return wordOfSymbol(c, entry.symbol,
                      entry.addend ? entry.addend
                                   : load<int64_t>(contents, entry.offset, "a constant"),
                      offset % 8 != 0);
}

Value ImageData::bankAddress(Context &c, unsigned bank) {
  uint32_t index = findBank(c, bank);
  std::string name = "$bank" + std::to_string(index);
  if (!addData(name, index, 0, cubin.elf.sections[index].contents.size(), false))
    throw Decline("function-pointer", "This reads from a table of functions' addresses.",
                  c.instruction.address);
  return c.create<thread::AddressOfOp>(name);
}

Value ImageData::relocatedWord(Context &c) {
  const auto &entries = relocations[c.translation.source.getSection().value_or(0)];
  auto found = entries.find(c.instruction.address);
  if (found == entries.end() ||
      (found->second.type != LowWordInInstruction && found->second.type != HighWordInInstruction))
    c.decline("an operand that the loader fills in");
  return wordOfSymbol(c, found->second.symbol, found->second.addend,
                      found->second.type == HighWordInInstruction);
}
