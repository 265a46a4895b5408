// Chooses the probes: the forms that some libraries use, then the forms of the description.

#include "lifter/container/Library.h"
#include "tests/isa/RandomWords.h"
#include "tests/models/Commands.h"

#include <iostream>
#include <set>
#include <unordered_set>

namespace resass::probe {
namespace {

using isa::Field;
using isa::Instruction;
using isa::OperandKind;
using isa::Word;

bool isProbed(const isa::Mnemonic &mnemonic) {
  static const std::set<std::string_view> families = {"integer", "float",  "half",
                                                      "convert", "matrix", "move"};
  // These read or change the machine's state, and compute nothing.
  static const std::set<std::string_view> others = {"UCLEA", "WARPGROUP",   "WARPGROUPSET",
                                                    "S2R",   "S2UR",        "CS2R",
                                                    "ELECT", "GETLMEMBASE", "SETLMEMBASE"};
  return mnemonic.name == "LDSM" ||
         (families.contains(mnemonic.family) && !others.contains(mnemonic.name));
}

/// The disassembler spells any product of modifiers, but the hardware faults on most of those that
/// no PTX instruction asks for.
bool isMeaningful(const Instruction &instruction) {
  auto has = [&](std::string_view modifier) { return instruction.has(modifier); };
  std::string_view name = instruction.mnemonic->name;
  auto isNegated = [&](std::string_view slot) {
    const isa::Operand *operand = instruction.find(slot);
    return operand && (operand->negate || operand->invert);
  };
  auto isWidened = [](const isa::Operand &operand) { return operand.name == "F32"; };
  if ((name.ends_with("IADD3") || name.ends_with("LEA")) && isNegated("a") && isNegated("b"))
    return false;
  if (has("BF16_V2") && (has("FTZ") || has("FMZ") || has("SAT")))
    return false;
  if ((has("RELU") || has("SATRELU")) && instruction.modifiers.front().starts_with('U'))
    return false;
  if (name == "UF2FP" || std::ranges::any_of(instruction.operands, isWidened))
    return false;
  if (has("F32") && (name == "HADD2" || name == "HFMA2"))
    return name == "HADD2" && isNegated("a") && instruction.find("a")->reg.isZero();
  if (name == "F2FP") {
    std::string_view type = instruction.modifiers[has("SATFINITE") + has("RELU")];
    bool isByte = type.starts_with('E');
    if (has("UNPACK_B"))
      return type == "F16";
    return has("PACK_B") ||
           (type != "TF32" && isByte == (has("PACK_AB_MERGE_C") || has("UNPACK_B_MERGE_C")));
  }
  if (name == "HMMA" || name == "HGMMA") {
    std::string_view shape = instruction.modifiers[has("SP") + has("REGOFFSET")];
    bool isShort = name == "HMMA" ? shape == (has("SP") ? "1688" : "1684")
                                  : shape.ends_with(has("SP") ? "x16" : "x8");
    bool isLong = name == "HMMA" ? shape == (has("SP") ? "16832" : "16816") : !isShort;
    if ((has("F16") && (has("BF16") || has("TF32"))) || (has("TF32") ? isLong : isShort))
      return false;
  }
  if (name.ends_with("GMMA"))
    return !has("REGOFFSET") &&
           !(has("TF32") && instruction.find("b")->name.find("tnsp") != std::string_view::npos);
  if (name == "LDSM")
    return has("M88") || has("MT88");
  return name != "MOVM" || has("MT88");
}

class Chooser {
public:
  void addLibrary(const std::string &path) {
    Library(path).forEachImage({}, [&](const LoadedImage &image) {
      if (std::optional<isa::Arch> source = isa::findArch(image.cubin.architecture.name()))
        for (const Function &function : image.cubin.functions)
          for (size_t i = 0; i < function.instructionCount(); ++i)
            addUsed(*source, load<Word>(function.code, i * sizeof(Word), "code"));
    });
  }

  /// Each combination of modifiers on plain registers, and each form with random flags.
  void addForms() {
    constexpr size_t maxCombinations = 100;
    for (const isa::Mnemonic &mnemonic : isa::allMnemonics()) {
      if (!isProbed(mnemonic))
        continue;
      std::vector<const isa::Form *> forms;
      for (unsigned operation : operationsOf(mnemonic))
        for (const isa::Form &form : formsOf(arch, operation))
          if (form.mnemonic == &mnemonic && std::ranges::none_of(form.operands, isBindless))
            forms.push_back(&form);
      std::set<std::vector<std::string_view>> combinations;
      for (unsigned i = 0; i < 4000 && !forms.empty() && combinations.size() < maxCombinations; ++i)
        if (std::optional<Instruction> plain = drawFrom(*forms[random() % forms.size()], false);
            plain && !combinations.contains(plain->modifiers) && add(*plain, false))
          combinations.insert(plain->modifiers);
      for (size_t i = 0; !forms.empty() && i < std::max<size_t>(forms.size(), 32); ++i)
        if (std::optional<Instruction> varied = drawFrom(*forms[i % forms.size()], true))
          add(*varied, false);
    }
  }

  /// By their text.
  std::map<std::string, Sample::Entry> chosen;

private:
  static bool isBindless(const isa::Operand &operand) { return bool(operand.descriptor); }

  std::optional<Instruction> drawFrom(const isa::Form &form, bool isVaried) {
    using enum Field::Role;
    Word word =
        isa::bits::guard.mask() | isa::bits::writeBarrier.mask() | isa::bits::readBarrier.mask();
    for (const Field &field : form.fields) {
      uint64_t value = isa::randomValue(field, random);
      if (field.role == Register) {
        // A matrix is always in registers, and its product usually has no predicate.
        std::string_view slot = form.mnemonic->slots[field.slot].name;
        bool isNeeded = slot == "d" || (form.countRule == isa::CountRule::Matrix && slot != "c");
        bool isZero = slot == "up" ? !isVaried || random() % 2
                                   : isVaried && !isNeeded &&
                                         random() % (slot == "pu" || slot == "pv" ? 2 : 8) == 0;
        value = (isZero ? field.bits.largest() : 0) ^ field.flip;
      } else if (field.role == Reuse ||
                 (field.role != Modifier && field.role != Unsigned && !isVaried &&
                  (!field.choices || (*field.choices)[0].isValid))) {
        value = 0;
      }
      field.bits.set(word, value);
    }
    std::optional<Instruction> instruction = decode(arch, (word & ~form.mask) | form.pattern);
    if (!instruction || !isMeaningful(*instruction))
      return std::nullopt;
    for (size_t slot = 0; slot < instruction->operands.size(); ++slot)
      if (!settle(*instruction, slot, isVaried))
        return std::nullopt;
    std::string_view name = form.mnemonic->name;
    if (isVaried && (name == "VOTE" || name == "MATCH" || name == "REDUX") && random() % 2)
      instruction->guard.index = 6;
    return instruction;
  }

  /// Replaces random bits where they would say little. False if a plain form has a better twin.
  bool settle(Instruction &instruction, size_t index, bool isVaried) {
    isa::Operand &operand = instruction.operands[index];
    std::string_view slot = instruction.mnemonic->slots[index].name,
                     name = instruction.mnemonic->name;
    bool isImmediate = operand.kind == OperandKind::Float ||
                       (operand.kind == OperandKind::Integer && (slot == "b" || slot == "c"));
    // Where all four lanes hold a sparse matrix's metadata, there is nothing to select.
    if (slot == "select")
      operand.value = name.starts_with('H') ? random() % 2 : 0;
    if (slot == "mask")
      operand.value = 15;
    if (operand.kind == OperandKind::Float) {
      constexpr Kind kinds[] = {Kind::F32, Kind::F64, Kind::F16, Kind::BF16, Kind::F16, Kind::BF16};
      operand.value = makeImmediate(kinds[static_cast<int>(operand.format)], random());
      if (operand.format == isa::FloatFormat::F64)
        operand.value <<= 32;
      if (operand.format == isa::FloatFormat::F16 || operand.format == isa::FloatFormat::BF16)
        operand.value &= 0xffff;
    } else if (isImmediate && name != "SHFL" && !name.ends_with("PRMT")) {
      bool isMask =
          instruction.find("predicates") || instruction.operands[0].kind == OperandKind::Predicates;
      operand.value = isMask ? random() % 128 : makeImmediate(Kind::Integer, random());
    }
    bool isUniformSource = operand.kind == OperandKind::Register && operand.isRead &&
                           operand.reg.file == isa::RegisterFile::UR;
    return isVaried || name.starts_with('U') ||
           !(isImmediate || isUniformSource || operand.kind == OperandKind::Constant);
  }

  /// The width of a warpgroup product only repeats columns.
  static void narrow(Instruction &instruction) {
    static std::set<std::string> shapes;
    for (std::string_view &modifier : instruction.modifiers)
      if (modifier.starts_with("64x"))
        modifier = *shapes
                        .insert((instruction.has("F32") ? "64x8" : "64x16") +
                                std::string(modifier.substr(modifier.rfind('x'))))
                        .first;
    instruction.find("group")->name = "gsb0";
  }

  bool add(Instruction instruction, bool isInCorpus) {
    if (instruction.mnemonic->name.ends_with("GMMA"))
      narrow(instruction);
    std::optional<Word> word = standardize(instruction);
    if (!word)
      return false;
    if (Probe probe(*word); !probe.results.empty())
      chosen.try_emplace(probe.text, *word, isInCorpus);
    return true;
  }

  /// Two uses count as one form if they differ only in registers and immediates, and in whether a
  /// source is a register, a uniform register or a constant.
  static std::string formOf(const Instruction &instruction) {
    std::string form(instruction.mnemonic->name);
    for (std::string_view modifier : instruction.modifiers)
      form.append(".").append(modifier);
    for (const isa::Operand &operand : instruction.operands) {
      bool isImmediate = operand.kind == OperandKind::Integer || operand.kind == OperandKind::Float;
      form += operand.kind == OperandKind::None                               ? '_'
              : isImmediate                                                   ? '#'
              : operand.kind == OperandKind::Register && operand.reg.isZero() ? 'Z'
                                                                              : 'R';
      form += static_cast<char>('0' + operand.negate + 2 * operand.absolute + 4 * operand.invert);
      form += operand.name;
    }
    return form;
  }

  void addUsed(isa::Arch source, Word word) {
    word = (word & ~isa::bits::guardAndControl) | isa::bits::guard.mask();
    if (!decode(source, word, 0, used) || !isProbed(*used.mnemonic) ||
        !forms.insert(formOf(used)).second)
      return;
    // Some modifiers have another name on sm_90, for the same bits.
    std::optional<Instruction> twin = decode(arch, word);
    if (!add(used, true) && !(twin && add(*twin, true)))
      std::cerr << "sm_90 has no twin of " << toString(source, used) << '\n';
  }

  std::mt19937_64 random{1};
  Instruction used;
  std::unordered_set<std::string> forms;
};

} // namespace

Sample choose(std::span<const std::string> libraries) {
  Chooser chooser;
  for (const std::string &library : libraries)
    chooser.addLibrary(library);
  chooser.addForms();
  Sample sample;
  for (const auto &[key, entry] : chooser.chosen)
    sample.entries.push_back(entry);
  return sample;
}

} // namespace resass::probe
