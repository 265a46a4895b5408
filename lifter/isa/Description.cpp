// Splits the description into statements, and compiles an operation's forms when first asked.

#include "lifter/isa/Description.h"

#include "lifter/isa/Isa.h"
#include "lifter/isa/Text.h"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace resass::isa {
namespace {

constexpr size_t operationCount = bits::operation.largest() + 1;

/// Splits before each line that `starts` accepts.
template <typename Predicate>
std::vector<std::string_view> splitBeforeLines(std::string_view text, Predicate starts) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    if (starts(text.substr(at + 1))) {
      pieces.push_back(text.substr(start, at - start));
      start = at + 1;
    }
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

/// NAME[(PARAMETER, ...)] [ARCHS] = BODY
void addDefinition(Description::Definitions &definitions, std::string_view text) {
  auto [head, body] = cut(text, '=');
  std::vector<std::string_view> words = split(head, ' ');
  auto [name, parameters] = cut(words.at(0), '(');
  Description::Definition definition{words.size() > 1 ? words[1] : "", {}, body};
  if (!parameters.empty())
    definition.parameters = split(cut(parameters, ')').first, ',');
  definitions.emplace(name, std::move(definition));
}

uint8_t toSpaces(std::string_view list) {
  static const std::map<std::string_view, uint8_t> spaces = {
      {"global", GlobalSpace},     {"shared", SharedSpace},
      {"local", LocalSpace},       {"generic", GlobalSpace | SharedSpace | LocalSpace},
      {"constant", ConstantSpace}, {"state", MachineState}};
  uint8_t result = 0;
  for (std::string_view name : split(list, ',')) {
    if (!spaces.contains(name))
      badDescription("unknown space", list);
    result |= spaces.at(name);
  }
  return result;
}

void addProperty(Mnemonic &mnemonic, std::string_view property) {
  static const std::map<std::string_view, Flow> flows = {{"branch", Flow::Branch},
                                                         {"indirect", Flow::IndirectBranch},
                                                         {"call", Flow::Call},
                                                         {"return", Flow::Return},
                                                         {"exit", Flow::Exit}};
  auto [key, value] = cut(property, '=');
  if (key == "variable")
    mnemonic.hasVariableLatency = true;
  else if (key == "reads")
    mnemonic.reads |= toSpaces(value);
  else if (key == "writes")
    mnemonic.writes |= toSpaces(value);
  else if (key == "updates")
    mnemonic.reads |= toSpaces(value), mnemonic.writes |= toSpaces(value);
  else if (flows.contains(key))
    mnemonic.flow = flows.at(key);
  else
    badDescription("unknown property", property);
}

/// NAME(SLOT ...) PROPERTY... "SUMMARY", and then one encoding for each line that starts with 0x.
void addOp(Description &description, std::string_view family, std::string_view text) {
  std::vector<std::string_view> lines =
      splitBeforeLines(text, [](std::string_view line) { return line.starts_with("  0x"); });
  auto [head, summary] = cut(lines[0], '"');
  auto [name, rest] = cut(head, '(');
  auto [slots, properties] = cut(rest, ')');

  auto index = static_cast<uint16_t>(description.mnemonics.size());
  if (!description.mnemonicByName.emplace(name, index).second)
    badDescription("a second op of this name", name);
  Mnemonic &mnemonic = description.mnemonics.emplace_back(
      Mnemonic{.name = name, .summary = cut(summary, '"').first, .family = family, .index = index});
  for (std::string_view slot : split(slots, ' '))
    mnemonic.slots.push_back({.name = slot.substr(slot.find_first_not_of("<>")),
                              .isRead = slot[0] != '>',
                              .isWritten = !isLower(slot[0])});
  for (std::string_view property : split(properties, ' '))
    addProperty(mnemonic, property);

  std::vector<uint16_t> &operations = description.operations.emplace_back();
  for (std::string_view line : std::span(lines).subspan(1)) {
    auto [opcode, body] = cut(trim(line), ' ');
    uint16_t operation = toNumber(opcode) % operationCount;
    description.encodings[operation].push_back({index, opcode, body});
    if (std::ranges::find(operations, operation) == operations.end())
      operations.push_back(operation);
  }
}

Description readDescription() {
  Description description;
  description.encodings.resize(operationCount);
  auto isUnindented = [](std::string_view line) { return !line.empty() && !isBlank(line[0]); };
  for (const FamilyFile &file : familyFiles()) {
    for (std::string_view statement : splitBeforeLines(file.text, isUnindented)) {
      auto [keyword, rest] = cut(trim(statement), ' ');
      if (keyword == "op")
        addOp(description, file.name, rest);
      else if (keyword == "part")
        addDefinition(description.parts, rest);
      else if (keyword == "enum")
        addDefinition(description.enumerations, rest);
      else if (!keyword.empty())
        badDescription("unknown statement", statement);
    }
  }
  return description;
}

/// One architecture's forms.
class FormTable {
public:
  explicit FormTable(Arch arch) : expander(arch) {}

  std::span<const Form> get(unsigned operation) {
    if (!isCompiled[operation].load(std::memory_order_acquire))
      compile(operation);
    return forms[operation];
  }

private:
  void compile(unsigned operation) {
    std::scoped_lock lock(mutex);
    if (isCompiled[operation])
      return;
    const Description &description = Description::get();
    std::vector<Form> result;
    for (const Description::Encoding &encoding : description.encodings[operation]) {
      const Mnemonic &mnemonic = description.mnemonics[encoding.mnemonic];
      for (const Expander::Items &items : expander.expand(encoding.body))
        if (auto form = buildForm(expander, mnemonic, toNumber(encoding.opcode), items))
          result.push_back(std::move(*form));
    }
    forms[operation] = std::move(result);
    isCompiled[operation].store(true, std::memory_order_release);
  }

  Expander expander;
  std::mutex mutex;
  std::array<std::atomic<bool>, operationCount> isCompiled{};
  std::array<std::vector<Form>, operationCount> forms;
};

} // namespace

const Description &Description::get() {
  static const Description description = readDescription();
  return description;
}

std::span<const Form> formsOf(Arch arch, unsigned operation) {
  static std::deque<FormTable> tables = [] {
    std::deque<FormTable> result;
    for (Arch each : allArchs())
      result.emplace_back(each);
    return result;
  }();
  return tables[static_cast<size_t>(arch)].get(operation);
}

std::span<const uint16_t> operationsOf(const Mnemonic &mnemonic) {
  return Description::get().operations[mnemonic.index];
}

std::span<const Mnemonic> allMnemonics() { return Description::get().mnemonics; }

const Mnemonic *findMnemonic(std::string_view name) {
  const Description &description = Description::get();
  auto found = description.mnemonicByName.find(name);
  return found == description.mnemonicByName.end() ? nullptr
                                                   : &description.mnemonics[found->second];
}

std::vector<std::string_view> modifiersOf(Arch arch, const Mnemonic &mnemonic) {
  std::vector<std::string_view> names;
  for (unsigned operation : operationsOf(mnemonic))
    for (const Form &form : formsOf(arch, operation))
      for (const Field &field : form.fields)
        if (form.mnemonic == &mnemonic && field.role == Field::Role::Modifier)
          for (const Choice &choice : *field.choices)
            names.insert(names.end(), choice.tokens.begin(), choice.tokens.end());
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

} // namespace resass::isa
