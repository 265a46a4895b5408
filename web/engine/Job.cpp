#include "web/engine/Job.h"

using namespace resass;
using resass::web::Job;

void Job::addFile(bool isB, uint32_t file) {
  OpenFile &opened = files.get(file);
  for (unsigned part = 1; part <= opened.partCount(); ++part)
    std::ranges::copy(opened.list(part).entries, std::back_inserter((isB ? b : a).entries));
}

void Job::addImage(bool isB, const diff::Entry &entry, bool isNamed) {
  OpenFile &opened = files.get(entry.file);
  (isB ? b : a).entries = opened.list(opened.partOf(entry)).entries;
  if (isNamed)
    (isB ? choice.nameB : choice.nameA) = entry.name;
  choice.ofArchitectures = true;
}

bool Job::pairMore() {
  if (pairer && pairer->isDone())
    return false;
  if (pairer) {
    std::ranges::copy(pairer->byCode(), std::back_inserter(waiting));
  } else {
    settings = diff::settingsFor(pairer.emplace(a, b, choice), choice);
    waiting.assign(pairer->byName.begin(), pairer->byName.end());
  }
  return true;
}

std::string Job::nextPairs() {
  if (!pairMore())
    return {};
  diff::JsonWriter json;
  json.array(std::exchange(waiting, {}), [&](diff::EntryPair pair) {
    json.array(std::array{pair.a, pair.b}, [&](const diff::Entry *entry) {
      if (!entry)
        return json.null();
      json.array(std::array{entry->file, files.get(entry->file).partOf(*entry), entry->index},
                 [&](unsigned number) { json.number(number); });
    });
  });
  return json.take();
}

std::string Job::nextOfReport() {
  while (waiting.empty() && pairMore()) {
  }
  if (waiting.empty())
    return report ? std::exchange(report, std::nullopt)->finish(tally) : std::string();
  diff::Outcome outcome(diff::loadPair(a, b, waiting.front()), settings);
  waiting.pop_front();
  tally.add(outcome);
  return report->add(outcome);
}
