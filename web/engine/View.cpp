#include "web/engine/View.h"

#include "diff/Overview.h"
#include "diff/Rows.h"
#include "lifter/container/LineTable.h"
#include "lifter/isa/Isa.h"

#include <ranges>

using namespace resass;
using namespace resass::diff;

namespace {

/// Writes `none` as -1.
void writeIndex(JsonWriter &json, uint32_t index) { json.number(static_cast<int32_t>(index)); }

void writeIndices(JsonWriter &json, std::span<const uint32_t> indices) {
  json.array(indices, [&](uint32_t index) { writeIndex(json, index); });
}

/// The operands and registers of all lines, as runs of numbers.
struct Marks {
  enum Kind : uint8_t { Read, Written, Preserved };

  void addLine(const Program &program, uint32_t index, std::string_view text) {
    const isa::Instruction &instruction = program.code[index];
    inputs = program.values.inputsOf(index);
    nextResult = program.values.results[index].first;
    line = text;
    std::map<uint8_t, OperandSpan> byPort;
    for (OperandSpan span : findOperands(instruction, text)) {
      byPort[span.port] = span;
      operands.insert(operands.end(), {span.port, uint32_t(span.begin), uint32_t(span.end)});
    }
    add(Read, instruction.guard, count(instruction.guard), byPort[Input::Guard]);
    for (size_t slot = 0; slot < instruction.operands.size(); ++slot) {
      const isa::Operand &operand = instruction.operands[slot];
      OperandSpan span = byPort[Input::Operand + slot];
      uint32_t own = 0;
      flow::forEachRegister(operand, [&](flow::RegisterId) { ++own; });
      add(Read, operand.descriptor, count(operand.descriptor), span);
      if (flow::readsReg(operand))
        add(Read, operand.reg, own, flow::writesReg(operand) ? OperandSpan{} : span);
      add(Read, operand.uniform, count(operand.uniform), span);
      if (flow::writesReg(operand))
        add(Written, operand.reg, own, span);
    }
    for (Input input : inputs)
      if (input.value != none)
        registers.insert(registers.end(),
                         {0, 0, input.port == Input::Handover ? Read : Preserved, 1, input.value});
    operandStarts.push_back(operands.size());
    registerStarts.push_back(registers.size());
  }

  std::vector<uint32_t> operands, operandStarts{0}, registers, registerStarts{0};

private:
  static uint32_t count(isa::Register reg) {
    uint32_t total = 0;
    flow::forEachRegister(reg, [&](flow::RegisterId) { ++total; });
    return total;
  }

  /// A register that the text doesn't name gets an empty range.
  void add(Kind kind, isa::Register reg, uint32_t values, OperandSpan span) {
    if (!values)
      return;
    std::string name;
    isa::print(reg, name);
    std::string_view operand = line.substr(0, span.end);
    size_t begin = operand.find(name, span.begin);
    while (begin != operand.npos && begin > 0 && operand[begin - 1] == 'U')
      begin = operand.find(name, begin + 1);
    bool isNamed = begin != operand.npos;
    registers.insert(registers.end(), {isNamed ? uint32_t(begin) : 0,
                                       isNamed ? uint32_t(begin + name.size()) : 0, kind, values});
    for (uint32_t n = 0; n < values; ++n)
      registers.push_back(kind == Written ? nextResult++ : inputs[n].value);
    if (kind != Written)
      inputs = inputs.subspan(values);
  }

  std::string_view line;
  std::span<const Input> inputs;
  uint32_t nextResult = 0;
};

void writeLines(JsonWriter &json, const Program &program, const std::vector<Change> &changes) {
  auto lines = std::views::iota(0U, program.size());
  Marks marks;
  json["text"].array(lines, [&](uint32_t i) {
    std::string text = program.text(i);
    text.erase(text.find_last_not_of(" ;") + 1);
    marks.addLine(program, i, text);
    json.text(text);
  });
  json["control"].array(program.code, [&](const isa::Instruction &instruction) {
    std::string text;
    isa::print(instruction.control, text);
    json.text(text);
  });
  json["category"].array(program.code, [&](const isa::Instruction &instruction) {
    json.number(static_cast<int>(categoryOf(instruction)));
  });
  json["references"].object([&] {
    for (uint32_t i : lines)
      if (const std::string &name = program.references.all[i].name; !name.empty())
        json[std::to_string(i)].text(name);
  });
  writeIndices(json["operands"], marks.operands);
  writeIndices(json["operandStarts"], marks.operandStarts);
  writeIndices(json["registers"], marks.registers);
  writeIndices(json["registerStarts"], marks.registerStarts);
  json["differences"].array(changes, [&](const Change &it) { json.number(it.differences); });
  json["realPorts"].array(changes, [&](const Change &it) { json.number(it.realPorts); });
  json["cosmeticPorts"].array(changes, [&](const Change &it) { json.number(it.cosmeticPorts); });
}

/// What a failed guard leaves in a register flows into the instruction's result for it.
void writePreserved(JsonWriter &json, const Values &values, uint32_t instruction) {
  uint32_t result = values.results[instruction].first;
  for (Input input : values.inputsOf(instruction)) {
    if (input.port < Input::Preserved || input.port == Input::Handover)
      continue;
    if (input.value != none)
      writeIndices(json[std::to_string(result)], std::array{input.value});
    ++result;
  }
}

void writeSource(JsonWriter &json, const Program &program) {
  std::vector<std::string> paths;
  LineTable::Lines own;
  try {
    LineTable table(program.image->cubin);
    paths = std::move(table.paths);
    if (paths.size() > 1)
      own = std::move(table.functions[program.function.section]);
  } catch (const InputError &error) {
    json["problem"].text(error.what());
  }
  json["paths"].array(paths, [&](const std::string &path) { json.text(path); });
  writeIndices(json["lines"], own.lines);
  writeIndices(json["files"], own.files);
}

void writeValues(JsonWriter &json, const Program &program) {
  const std::vector<Value> &values = program.values.all;
  json["writers"].array(values, [&](const Value &value) {
    writeIndex(json, value.kind == Value::Kind::Result ? value.place : none);
  });
  json["incoming"].object([&] {
    for (uint32_t i = 0; i < program.size(); ++i)
      writePreserved(json, program.values, i);
    for (size_t id = 0; id < values.size(); ++id)
      if (values[id].merges())
        json[std::to_string(id)].array(values[id].incoming,
                                       [&](Value::Incoming it) { json.number(it.value); });
  });
}

void writeOutline(JsonWriter &json, const Program &program, std::span<const uint32_t> partners) {
  Overview overview = overviewOf(program);
  json["blocks"].array(std::views::iota(size_t{0}, partners.size()), [&](size_t index) {
    json.object([&] {
      json["begin"].number(program.flow.blocks[index].begin);
      json["end"].number(program.flow.blocks[index].end);
      writeIndices(json["successors"], program.flow.blocks[index].successors);
      writeIndex(json["loop"], program.loops.innermost[index]);
      writeIndex(json["partner"], partners[index]);
      json["role"].number(overview.roleOf[index]);
      json["firstArgument"].number(program.values.arguments[index].first);
      json["argumentCount"].number(program.values.arguments[index].count);
    });
  });
  json["roles"].array(overview.roles, [&](const Role &role) {
    json.object([&] {
      json["name"].text(role.name);
      json["registers"].number(role.registers);
      writeIndices(json["mix"], role.mix);
    });
  });
  json["loops"].array(std::views::iota(size_t{0}, overview.loops.size()), [&](size_t index) {
    const LoopOverview &loop = overview.loops[index];
    json.object([&] {
      json["header"].number(program.loops.all[index].header);
      writeIndex(json["parent"], program.loops.all[index].parent);
      json["depth"].number(program.loops.all[index].depth);
      json["role"].number(loop.role);
      json["isWait"].flag(loop.isWait);
      writeIndices(json["blocks"], loop.blocks);
      writeIndices(json["mix"], loop.mix);
      json["stages"].array(loop.stages, [&](const Stage &stage) {
        json.object([&] {
          json["kind"].text(stage.kind);
          json["first"].number(stage.first);
          json["count"].number(stage.count);
          json["mnemonics"].object([&] {
            for (auto [name, count] : stage.mnemonics)
              json[name].number(count);
          });
        });
      });
    });
  });
}

void writeRows(JsonWriter &json, const std::vector<Row> &rows) {
  json.object([&] {
    json["a"].array(rows, [&](Row row) { writeIndex(json, row.a); });
    json["b"].array(rows, [&](Row row) { writeIndex(json, row.b); });
  });
}

void writePtx(JsonWriter &json, const PtxComparison &ptx) {
  json.array(ptx.lines, [&](const PtxComparison::Line &line) {
    json.object([&] {
      if (line.row.a != none)
        json["a"].text(ptx.a.lines[line.row.a].text());
      if (line.row.b != none)
        json["b"].text(ptx.b.lines[line.row.b].text());
      json["differences"].number(line.differences);
    });
  });
}

} // namespace

void web::writeVerdict(JsonWriter &json, const Outcome &outcome) {
  json["verdict"].text(outcome.name());
  json["reasons"].array([&] {
    for (const Reason &reason : outcome.reasons)
      json.text(reason.text);
    if (outcome.decline)
      json.text(outcome.decline->what());
  });
  if (const Counts *counts = outcome.counts())
    writeCounts(json["counts"], *counts);
}

std::string web::viewOf(const Outcome &outcome) {
  JsonWriter json;
  json.object([&] {
    writeVerdict(json, outcome);
    if (outcome.ptx)
      return writePtx(json["ptx"], *outcome.ptx);
    const Comparison &comparison = *outcome.comparison;
    json["resources"].array([&] {
      for (size_t i = 0; i < comparison.a.resources.size(); ++i)
        json.object([&] {
          json["key"].text(comparison.a.resources[i].key);
          json["label"].text(comparison.a.resources[i].label);
          json["a"].number(comparison.a.resources[i].amount);
          json["b"].number(comparison.b.resources[i].amount);
        });
    });
    writeRows(json["pairedRows"], pairedRows(comparison));
    writeRows(json["orderedRows"], orderedRows(comparison));
    writeIndices(json["valuesInA"], comparison.values.inA);
    for (bool isB : {false, true})
      json[isB ? "b" : "a"].object([&] {
        const Program &program = isB ? comparison.b : comparison.a;
        writeLines(json, program, isB ? comparison.changesB : comparison.changesA);
        writeIndices(json["partners"],
                     isB ? comparison.instructions.inA : comparison.instructions.inB);
        writeValues(json, program);
        json["source"].object([&] { writeSource(json, program); });
        writeOutline(json, program, isB ? comparison.blocks.inA : comparison.blocks.inB);
      });
  });
  return json.take();
}
