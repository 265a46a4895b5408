// The code around a probed instruction. Every instruction waits for all before it.

#include "tests/models/Probe.h"

#include <algorithm>

namespace resass::probe {
namespace {

using isa::Operand;
using isa::OperandKind;
using enum isa::RegisterFile;

constexpr unsigned threadId = 0, blockId = 1, inputs = 2, results = 4, scratch = 6;
constexpr unsigned cachePolicy = 4, uniformScratch = 6, rowBytes = 4 * blockThreads;

Operand reg(isa::RegisterFile file, unsigned index) {
  return {.kind = OperandKind::Register, .reg = {file, static_cast<uint8_t>(index)}};
}

Operand number(int64_t value) { return {.kind = OperandKind::Integer, .value = value}; }
Operand named(std::string_view name) { return {.kind = OperandKind::Name, .name = name}; }
Operand all(isa::RegisterFile file) { return {.kind = OperandKind::Predicates, .reg = {file, 0}}; }

Operand global(unsigned base, unsigned row) {
  return {.kind = OperandKind::Address,
          .reg = {R, static_cast<uint8_t>(base)},
          .descriptor = {UR, cachePolicy},
          .value = row * rowBytes,
          .name = "64"};
}

class KernelBuilder {
public:
  explicit KernelBuilder(const Probe &probe) : probe(probe) {}

  std::vector<isa::Word> build() {
    emit("S2R", {}, {{"d", reg(R, threadId)}, {"sr", named("SR_TID.X")}});
    emit("S2R", {}, {{"d", reg(R, blockId)}, {"sr", named("SR_CTAID.X")}});
    emit("ULDC", {"64"},
         {{"d", reg(UR, cachePolicy)},
          {"address", {.kind = OperandKind::Constant, .value = parameterBase - 8}}});
    locate(inputs, parameterBase, probe.inputWords());
    locate(results, parameterBase + 8, probe.resultWords());
    for (const Port &port : probe.sources)
      load(port);
    if (probe.isGroupProduct())
      prepareGroupProduct();
    // The uniform datapath and the tensor cores take longer than the longest stall.
    pause(1);
    append(probe.instruction);
    if (probe.isGroupProduct())
      emit("WARPGROUP", {"DEPBAR", "LE"}, {{"group", named("gsb0")}, {"count", number(0)}});
    pause(probe.isMatrix() ? 8 : 1);
    row = 0;
    for (const Port &port : probe.results)
      store(port);
    emit("EXIT");
    return code;
  }

private:
  void append(isa::Instruction instruction) {
    // ptxas counts cycles for these on sm_90, although other chips need a scoreboard.
    constexpr std::string_view counted[] = {"DADD", "DMUL", "DFMA", "DSETP", "R2UR",
                                            "HMMA", "IMMA", "BMMA", "BAR"};
    std::string_view name = instruction.mnemonic->name;
    instruction.control = {.stall = 15, .waitMask = 3};
    // This wait is an illegal instruction if it also yields.
    if (instruction.has("DEPBAR"))
      instruction.control = {.stall = 2, .yield = true};
    if (name == "STG" || name == "STS" || name == "MEMBAR")
      instruction.control.readBarrier = 1;
    else if (instruction.mnemonic->hasVariableLatency && !name.ends_with("GMMA") &&
             std::ranges::find(counted, name) == std::end(counted))
      instruction.control.writeBarrier = 0;
    code.push_back(encode(arch, instruction));
  }

  void emit(std::string_view name, std::vector<std::string_view> modifiers = {},
            std::initializer_list<std::pair<std::string_view, Operand>> operands = {}) {
    isa::Instruction instruction{.mnemonic = isa::findMnemonic(name)};
    instruction.modifiers = std::move(modifiers);
    instruction.operands.resize(instruction.mnemonic->slots.size());
    for (const auto &[slot, operand] : operands)
      *instruction.find(slot) = operand;
    append(instruction);
  }

  void pause(unsigned count) {
    while (count--)
      emit("NOP");
  }

  void multiplyAdd(unsigned d, unsigned a, unsigned b, unsigned c,
                   std::vector<std::string_view> modifiers = {}) {
    Operand never = reg(P, 7);
    never.invert = true;
    emit("IMAD", std::move(modifiers),
         {{"d", reg(R, d)},
          {"a", reg(R, a)},
          {"b", number(b)},
          {"c", reg(R, c)},
          {"pu", reg(P, 7)},
          {"pp", never}});
  }

  void locate(unsigned pointer, unsigned parameter, unsigned words) {
    emit("LDC", {"64"},
         {{"d", reg(R, pointer)},
          {"address", {.kind = OperandKind::Constant, .reg = {R, 255}, .value = parameter}}});
    multiplyAdd(scratch, blockId, words * blockThreads, threadId);
    multiplyAdd(pointer, scratch, 4, pointer, {"WIDE", "U32"});
  }

  void load(const Port &port) {
    isa::RegisterFile file = port.reg.file;
    for (unsigned i = 0; i < port.words(); ++i) {
      emit("LDG", {"E"},
           {{"d", reg(R, file == R ? port.reg.index + i : scratch)},
            {"address", global(inputs, row++)}});
      if (port.isUniform && file != R)
        emit("R2UR", {},
             {{"d", reg(UR, file == UR ? port.reg.index + i : uniformScratch)},
              {"a", reg(R, scratch)}});
    }
    if (file == P)
      emit("R2P", {}, {{"d", all(P)}, {"a", reg(R, scratch)}, {"b", number(0x7f)}});
    if (file == UP) {
      pause(1);
      emit("UR2UP", {}, {{"d", all(UP)}, {"a", reg(UR, uniformScratch)}, {"b", number(0x7f)}});
    }
    if (port.slot == "shared")
      fillShared(port);
  }

  void fillShared(const Port &port) {
    multiplyAdd(scratch, threadId, 4, 255);
    for (unsigned i = 0; i < port.words(); ++i)
      emit("STS", {},
           {{"address",
             {.kind = OperandKind::Address,
              .reg = {R, scratch},
              .value = sharedBase + i * rowBytes}},
            {"b", reg(R, port.reg.index + i)}});
    if (probe.isGroupProduct()) {
      emit("MEMBAR", {"ALL", "CTA"});
      emit("FENCE", {"VIEW", "ASYNC", "S"});
    }
    emit("BAR", {"SYNC", "DEFER_BLOCKING"}, {{"a", number(0)}, {"b", number(0)}});
  }

  /// The elements in shared memory are independent, so any strides that stay inside will do.
  void prepareGroupProduct() {
    constexpr unsigned leadingBytes = 2048, strideBytes = 1024;
    uint32_t swizzle = probe.seed() % 251 % 4;
    unsigned index = probe.instruction.find("b")->reg.index;
    for (unsigned start : {sharedBase, sharedBase + 4096})
      for (uint32_t word : {start / 16 | leadingBytes / 16 << 16, strideBytes / 16 | swizzle << 30})
        emit("UMOV", {}, {{"d", reg(UR, index++)}, {"b", number(word)}});
    emit("WARPGROUP", {"ARRIVE"});
  }

  void store(const Port &port) {
    isa::RegisterFile file = port.reg.file;
    Operand mask = number(probe.predicateMask);
    if (file == P)
      emit("P2R", {},
           {{"d", reg(R, scratch)}, {"predicates", all(P)}, {"a", reg(R, 255)}, {"b", mask}});
    if (file == UP)
      emit("UP2UR", {},
           {{"d", reg(UR, uniformScratch)},
            {"predicates", all(UP)},
            {"a", reg(UR, isa::zeroIndex(UR))},
            {"b", mask}});
    for (unsigned i = 0; i < port.words(); ++i) {
      if (file == UR || file == UP)
        emit("MOV", {},
             {{"d", reg(R, scratch)},
              {"b", reg(UR, file == UR ? port.reg.index + i : uniformScratch)}});
      emit("STG", {"E"},
           {{"address", global(results, row++)},
            {"b", reg(R, file == R ? port.reg.index + i : scratch)}});
    }
  }

  const Probe &probe;
  std::vector<isa::Word> code;
  unsigned row = 0;
};

} // namespace

std::vector<isa::Word> buildKernel(const Probe &probe) { return KernelBuilder(probe).build(); }

} // namespace resass::probe
