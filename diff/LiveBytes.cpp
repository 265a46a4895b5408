#include "diff/LiveBytes.h"

#include <algorithm>
#include <bit>

using namespace resass;
using namespace resass::diff;

/// Those of the pair c:a, from which a PRMT makes the bytes `live`.
static unsigned selectedBytes(uint32_t selector, uint8_t live) {
  unsigned selected = 0;
  for (unsigned byte = 0; byte < 4; ++byte)
    selected |= (live >> byte & 1) << (selector >> 4 * byte & 7);
  return selected;
}

/// Which bytes of the word in `slot` matter, if those of `live` do in the only result.
static uint8_t bytesRead(const isa::Instruction &instruction, size_t slot, uint8_t live) {
  const isa::Operand &operand = instruction.operands[slot];
  std::string_view name = instruction.mnemonic->name, role = instruction.mnemonic->slots[slot].name;
  if (operand.kind != isa::OperandKind::Register || operand.reg.count != 1 ||
      operand.reg.file != isa::RegisterFile::R)
    return allBytes;
  if (!operand.name.empty())
    return operand.name == "H0_H0" ? 0x3 : operand.name == "H1_H1" ? 0xc : allBytes;
  if (name == "STG" || name == "STS" || name == "STL" || name == "ST")
    return role == "b" ? (1U << std::min(accessBytes(instruction), 4U)) - 1 : allBytes;
  if (const isa::Operand *b = instruction.find("b");
      name == "PRMT" && instruction.modifiers.empty() && b->kind == isa::OperandKind::Integer)
    return selectedBytes(b->value, live) >> (role == "c" ? 4 : 0) & allBytes;
  if (name == "MOV" || name == "SEL" || name == "LOP3")
    return live;
  // Carries only go up.
  if ((name == "IMAD" || name == "IADD3") && !instruction.has("HI"))
    return (1U << std::bit_width(live)) - 1;
  return allBytes;
}

std::vector<uint8_t> diff::findLiveBytes(const Program &program) {
  const Values &values = program.values;
  std::vector<uint8_t> live(values.all.size());
  std::vector<uint32_t> grown;
  auto add = [&](uint32_t value, uint8_t bytes) {
    if (value != none && bytes & ~live[value]) {
      live[value] |= bytes;
      grown.push_back(value);
    }
  };
  auto visit = [&](uint32_t index) {
    Run results = values.results[index];
    uint8_t wanted = results.count == 1 ? live[results.first] : allBytes;
    for (Input input : values.inputsOf(index))
      add(input.value, input.port == Input::Guard || input.port == Input::Handover ? allBytes
                       : input.port >= Input::Preserved
                           ? wanted
                           : bytesRead(program.code[index], input.port - Input::Operand, wanted));
  };
  for (uint32_t index = 0; index < program.size(); ++index)
    visit(index);
  while (!grown.empty()) {
    uint32_t id = grown.back();
    grown.pop_back();
    for (Value::Incoming incoming : values.all[id].incoming)
      add(incoming.value, live[id]);
    if (values.all[id].kind == Value::Kind::Result)
      visit(values.all[id].place);
  }
  // What is never read is still compared.
  std::ranges::replace(live, 0, allBytes);
  return live;
}
