#include "lowering/choose/Tuning.h"

#include "lowering/Compile.h"
#include "support/JsonField.h"

using namespace resass;
using namespace resass::lowering;

static Candidate readCandidate(const json::Field &field) {
  field.allowOnly({"schedule", "launch_ns", "tile_ns", "step_ns"});
  auto time = [&](const char *key) {
    field[key].require(field[key].number() <= Costs::most, "is more than a millisecond");
    return field[key].number();
  };
  return {naming(field.path, [&] { return parseSchedule(field["schedule"].text()); }),
          {time("launch_ns"), time("tile_ns"), time("step_ns")}};
}

Tuning::Tuning(std::string_view text) {
  json::Json document = json::parse(text);
  json::Field root{document, ""};
  root["format"].require(root["format"].text() == "resass-tuning", "is not resass-tuning");
  root["version"].require(root["version"].number() == version,
                          "is not " + std::to_string(version) + "; it needs a later resass");
  root.allowOnly({"format", "version", "gpu", "classes"});
  for (const json::Field &field : root["classes"].items()) {
    field.allowOnly({"head_size", "uneven", "entries"});
    Class found{field["head_size"].number(), field["uneven"].flag()};
    field.require(entriesFor(found.headSize, found.uneven).empty(), "repeats an earlier class");
    for (const json::Field &entry : field["entries"].items())
      found.entries.push_back(readCandidate(entry));
    classes.push_back(std::move(found));
  }
}

const Tuning &Tuning::shipped() {
  static const Tuning tuning(
#include "lowering/tuning.json.inc"
  );
  return tuning;
}

std::vector<Candidate> Tuning::entriesFor(int64_t headSize, bool uneven) const {
  for (const Class &known : classes)
    if (known.headSize == headSize && known.uneven == uneven)
      return known.entries;
  return {};
}
