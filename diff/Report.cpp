#include "diff/Report.h"

#include "diff/Rows.h"
#include "lifter/isa/Isa.h"

using namespace resass;
using namespace resass::diff;

Outcome::Outcome(FunctionPair given, const Launch &launchA, const Launch &launchB, bool skipsCopies)
    : pair(std::move(given)) {
  if (!pair.a.function || !pair.b.function) {
    kind = pair.a.function ? Kind::Removed : Kind::Added;
    return;
  }
  if (skipsCopies && pair.a.function->section == pair.b.function->section &&
      asText(pair.a.cubin().bytes()) == asText(pair.b.cubin().bytes())) {
    kind = Kind::Identical;
    return;
  }
  try {
    a.emplace(pair.a.cubin(), *pair.a.function, launchA);
    b.emplace(pair.b.cubin(), *pair.b.function, launchB);
    kind = static_cast<Kind>(comparison.emplace(*a, *b).verdict);
  } catch (const Decline &declined) {
    decline = declined;
  }
}

Outcome::Kind Tally::overall() const {
  using Kind = Outcome::Kind;
  if ((*this)[Kind::Changed] || (*this)[Kind::Removed] || (*this)[Kind::Added])
    return Kind::Changed;
  return (*this)[Kind::Declined]     ? Kind::Declined
         : (*this)[Kind::Rearranged] ? Kind::Rearranged
                                     : Kind::Identical;
}

static void writeFunction(JsonWriter &json, const Selection &selection,
                          const std::optional<Program> &program) {
  if (!selection.function)
    return json.null();
  json.object([&] {
    json["name"].text(selection.function->name);
    json["arch"].text(selection.cubin().architecture.name());
    json["image"].number(selection.image->number);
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

static void writeDifferences(JsonWriter &json, const Comparison &comparison, uint16_t hidden) {
  json.array(pairedRows(comparison), [&](Row row) {
    uint16_t differences = changeOf(comparison, row).differences;
    if (!(differences & ~hidden))
      return;
    json.object([&] {
      json["real"].flag(differences & realDifferences);
      json["classes"].array([&] {
        for (size_t bit = 0; bit < differenceNames.size(); ++bit)
          if (differences >> bit & 1)
            json.text(differenceNames[bit]);
      });
      writeInstruction(json["a"], comparison.a, row.a);
      writeInstruction(json["b"], comparison.b, row.b);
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
