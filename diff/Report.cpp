#include "diff/Report.h"

#include "diff/Rows.h"
#include "lifter/isa/Isa.h"

using namespace resass;
using namespace resass::diff;

static void writeFunction(JsonWriter &json, const Code &code,
                          const std::optional<Program> &program) {
  if (!code)
    return json.null();
  json.object([&] {
    json["name"].text(code.entry.name);
    json["arch"].text(code.entry.target);
    json["image"].number(code.entry.image);
    if (!program)
      return;
    json["resources"].object([&] {
      for (const Resource &resource : program->resources)
        json[resource.key].number(resource.amount);
    });
  });
}

static void writeInstruction(JsonWriter &json, const Program &program, uint32_t index) {
  if (index == none)
    return json.null();
  json.object([&] {
    std::string control;
    isa::print(program.code[index].control, control);
    json["address"].number(program.code[index].address);
    json["text"].text(program.text(index));
    json["control"].text(control);
    if (const std::string &name = program.references.all[index].name; !name.empty())
      json["refers_to"].text(name);
  });
}

static void writeClasses(JsonWriter &json, uint16_t differences) {
  json["real"].flag(differences & realDifferences);
  json["classes"].array([&] {
    for (size_t bit = 0; bit < differenceNames.size(); ++bit)
      if (differences >> bit & 1)
        json.text(differenceNames[bit]);
  });
}

static void writeDifferences(JsonWriter &json, const Comparison &comparison, uint16_t hidden) {
  json.array(pairedRows(comparison), [&](Row row) {
    uint16_t differences = changeOf(comparison, row).differences;
    if (!(differences & ~hidden))
      return;
    json.object([&] {
      writeClasses(json, differences);
      writeInstruction(json["a"], comparison.a, row.a);
      writeInstruction(json["b"], comparison.b, row.b);
    });
  });
}

/// With the fields that machine code has, so that one reader serves both.
static void writePtx(JsonWriter &json, const PtxComparison &comparison, uint16_t hidden) {
  auto writeLine = [&](const char *key, const PtxListing &listing, uint32_t index) {
    if (index == none)
      return json[key].null();
    json[key].object([&] {
      json["address"].number(index);
      json["text"].text(listing.lines[index].text());
      json["control"].text("");
    });
  };
  json["parameters_differ"].flag(false);
  writeCounts(json["counts"], comparison.counts);
  for (const char *key : {"blocks", "loops"})
    if (comparison.verdict != Verdict::Identical)
      json[key].array([] {});
  json["differences"].array(comparison.lines, [&](PtxComparison::Line line) {
    if (!(line.differences & ~hidden))
      return;
    json.object([&] {
      writeClasses(json, line.differences);
      writeLine("a", comparison.a, line.row.a);
      writeLine("b", comparison.b, line.row.b);
    });
  });
}

/// Pairs of addresses. `blockOf` gives the block at which a thing starts.
template <typename BlockOf>
static void writePairing(JsonWriter &json, const Comparison &comparison, const Pairing &pairing,
                         const BlockOf &blockOf) {
  auto write = [&](uint32_t inA, uint32_t inB) {
    json.array([&] {
      for (auto [program, index] : {std::pair(&comparison.a, inA), std::pair(&comparison.b, inB)})
        index == none
            ? json.null()
            : json.number(program->flow.blocks[blockOf(*program, index)].begin * instructionBytes);
    });
  };
  json.array([&] {
    for (uint32_t i = 0; i < pairing.inB.size(); ++i)
      if (!comparison.a.isEmpty(blockOf(comparison.a, i)))
        write(i, pairing.inB[i]);
    for (uint32_t j = 0; j < pairing.inA.size(); ++j)
      if (pairing.inA[j] == none && !comparison.b.isEmpty(blockOf(comparison.b, j)))
        write(none, j);
  });
}

void diff::writeCounts(JsonWriter &json, const Counts &counts) {
  json.object([&] {
    json["same"].number(counts.same);
    json["changed"].number(counts.changed);
    json["removed"].number(counts.removed);
    json["added"].number(counts.added);
    for (size_t bit = 0; bit < counts.cosmetic.size(); ++bit)
      json[differenceNames[bit]].number(counts.cosmetic[bit]);
  });
}

JsonReport::JsonReport(uint16_t hidden) : hidden(hidden & cosmeticDifferences) {
  json.open('{');
  json["format"].text("resass-diff");
  json["version"].number(reportVersion);
  json["note"].text(disclaimer);
  json["functions"].open('[');
}

std::string JsonReport::add(const Outcome &outcome) {
  json.object([&] {
    json["verdict"].text(outcome.name());
    if (auto basis = static_cast<size_t>(outcome.pair.basis))
      json["paired_by"].text(std::array{"choice", "name", "similarity"}[basis - 1]);
    writeFunction(json["a"], outcome.pair.a, outcome.a);
    writeFunction(json["b"], outcome.pair.b, outcome.b);
    if (outcome.decline) {
      json["cause"].text(outcome.decline->cause);
      json["message"].text(outcome.decline->what());
    }
    if (!outcome.reasons.empty())
      json["reasons"].array(outcome.reasons, [&](const Reason &reason) {
        json.object([&] {
          json["key"].text(reason.key);
          json["text"].text(reason.text);
        });
      });
    if (outcome.ptx)
      writePtx(json, *outcome.ptx, hidden);
    if (!outcome.comparison)
      return;
    const Comparison &comparison = *outcome.comparison;
    json["parameters_differ"].flag(comparison.parametersDiffer);
    writeCounts(json["counts"], comparison.counts);
    if (comparison.verdict != Verdict::Identical) {
      writePairing(json["blocks"], comparison, comparison.blocks,
                   [](const Program &, uint32_t block) { return block; });
      writePairing(json["loops"], comparison, comparison.loops,
                   [](const Program &program, uint32_t i) { return program.loops.all[i].header; });
    }
    writeDifferences(json["differences"], comparison, hidden);
  });
  return json.take();
}

std::string JsonReport::finish(const Tally &tally) {
  json.close(']');
  json["summary"].object([&] {
    for (size_t kind = 0; kind < tally.counts.size(); ++kind)
      json[Outcome::kindNames[kind]].number(tally.counts[kind]);
  });
  json["verdict"].text(Outcome::kindNames[static_cast<size_t>(tally.overall())]);
  json.close('}');
  return json.take() + "\n";
}
