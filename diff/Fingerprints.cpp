#include "diff/Fingerprints.h"

#include <utility>

using namespace resass;
using namespace resass::diff;

using Hashes = std::vector<Hash>;

/// Passes over the code. The second carries hashes around loops.
static constexpr int hashRounds = 2;

isa::Operand diff::anonymous(isa::Operand operand) {
  for (isa::Register *reg : {&operand.reg, &operand.uniform, &operand.descriptor})
    if (!reg->isZero())
      reg->index = 0;
  operand.reuse = operand.isOmitted = false;
  operand.spelling = 0;
  return operand;
}

Hash diff::shapeOf(const isa::Instruction &instruction, const Reference &reference) {
  Hash hash = mix(instruction.mnemonic->index, instruction.isGuarded() + instruction.guardInverted);
  for (std::string_view modifier : instruction.modifiers)
    hash = mix(hash, modifier);
  for (size_t slot = 0; slot < instruction.operands.size(); ++slot) {
    const isa::Operand &operand = instruction.operands[slot];
    uint64_t bits = static_cast<uint64_t>(operand.kind) << 3 | operand.negate << 2 |
                    operand.absolute << 1 | uint64_t{operand.invert};
    for (isa::Register reg : {operand.reg, operand.uniform})
      bits = bits << 4 | static_cast<uint64_t>(reg.file) << 1 | uint64_t{reg.isZero()};
    bool isAddress = reference.explainsNumberOf(slot) || operand.kind == isa::OperandKind::Target;
    hash = mix(mix(mix(hash, bits), isAddress ? 0 : operand.value), operand.name);
  }
  return mix(hash, reference.name);
}

static Hashes hashForward(const Program &program, const Hashes &seeds) {
  const Values &values = program.values;
  Hashes hashes(seeds.size()), ofValue(values.all.size());
  auto define = [&](Run run, Hash writer) {
    for (uint32_t id = run.first; id < run.first + run.count; ++id) {
      const Value &value = values.all[id];
      Hash hash = value.kind == Value::Kind::Result ? mix(writer, value.ordinal) : 0;
      for (Value::Incoming incoming : value.incoming)
        hash += mix(ofValue[incoming.value], incoming.from == Value::Incoming::runningOn);
      ofValue[id] = hash;
    }
  };
  for (int round = 0; round < hashRounds; ++round) {
    for (uint32_t block = 0; block < program.flow.blocks.size(); ++block) {
      define(values.arguments[block], 0);
      for (uint32_t i = program.flow.blocks[block].begin; i < program.flow.blocks[block].end; ++i) {
        hashes[i] = seeds[i];
        for (Input input : values.inputsOf(i))
          hashes[i] = mix(hashes[i], input.value == none ? 0 : ofValue[input.value]);
        define(values.results[i], hashes[i]);
      }
    }
  }
  return hashes;
}

static Hashes hashBackward(const Program &program, const Hashes &seeds) {
  const Values &values = program.values;
  // For each value, the sum over its uses. Uses across a back edge count in the next round.
  Hashes hashes(seeds.size()), uses(values.all.size());
  auto collect = [&](Run run, Hash hash) {
    for (uint32_t id = run.first; id < run.first + run.count; ++id) {
      Hash used = std::exchange(uses[id], 0);
      if (values.all[id].kind == Value::Kind::Result)
        hash = mix(hash, used);
      for (Value::Incoming incoming : values.all[id].incoming)
        uses[incoming.value] += used ? mix(used, incoming.from == Value::Incoming::runningOn) : 0;
    }
    return hash;
  };
  for (int round = 0; round < hashRounds; ++round) {
    for (uint32_t block = program.flow.blocks.size(); block--;) {
      for (uint32_t i = program.flow.blocks[block].end; i-- > program.flow.blocks[block].begin;) {
        hashes[i] = collect(values.results[i], seeds[i]);
        uint32_t position = 0;
        for (Input input : values.inputsOf(i))
          if (++position, input.value != none)
            uses[input.value] += mix(hashes[i], position);
      }
      collect(values.arguments[block], 0);
    }
  }
  return hashes;
}

static Hashes hashNeighbours(const Program &program, const Hashes &shapes) {
  Hashes hashes = shapes;
  for (uint32_t i = 0; i < program.size(); ++i) {
    for (Input input : program.values.inputsOf(i)) {
      if (input.value == none || program.values.all[input.value].kind != Value::Kind::Result)
        continue;
      uint32_t writer = program.values.all[input.value].place;
      hashes[i] += mix(shapes[writer], input.port);
      hashes[writer] += mix(~shapes[i], input.port);
    }
  }
  return hashes;
}

Fingerprints::Fingerprints(const Program &program) {
  for (uint32_t i = 0; i < program.size(); ++i) {
    mnemonic.push_back(mix(0, program.code[i].mnemonic->index));
    shape.push_back(shapeOf(program.code[i], program.references.all[i]));
  }
  near = hashNeighbours(program, shape);
  forward = hashForward(program, shape);
  backward = hashBackward(program, shape);
  exact = hashForward(program, hashBackward(program, forward));
}
