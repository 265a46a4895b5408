#include "tools/resass-exec/Background.h"

#include "runtime/exec/Reasons.h"
#include "support/OutputFiles.h"
#include "tools/resass-exec/Siblings.h"
#include "tools/resass-exec/Usage.h"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <sys/wait.h>

using namespace resass;
using namespace resass::exec;

static constexpr const char *converterLog = "log.txt";

/// Most processors stay the program's.
static unsigned countConverters() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return std::clamp(CPU_COUNT(&allowed) / 4, 1, 4);
}

Background::Background(const Request &request, Ledger &ledger)
    : request(request), ledger(ledger), cache(request.settings.cacheFolder),
      mostRunning(countConverters()) {}

const Background::Job *Background::findJob(const std::string &key) const {
  auto found = std::ranges::find_if(jobs, [&](const Job &job) { return job.offer.key == key; });
  return found == jobs.end() ? nullptr : &*found;
}

size_t Background::countUnfinished() const { return std::ranges::count(jobs, false, &Job::isDone); }

void Background::takeOffers() {
  std::vector<Offer> offers = ledger.offers();
  std::erase_if(offers, [&](const Offer &offer) { return findJob(offer.key); });
  if (offers.empty())
    return;
  std::map<std::string, Usage> byKey;
  Usage all;
  for (const auto &[label, counts] : ledger.read()) {
    byKey[label.key].add(label, counts);
    all.add(label, counts);
  }
  std::ranges::sort(offers, std::greater(),
                    [&](const Offer &offer) { return byKey[offer.key].seconds; });
  auto firstSibling = std::ranges::find(jobs, false, &Job::takesTime);
  for (const Offer &offer : offers)
    if (byKey[offer.key].tookTimeOf(all))
      jobs.emplace(firstSibling, offer, /*takesTime=*/true);
}

void Background::addSiblings(const Offer &offer) {
  Cubin image(offer.image);
  auto kernel = std::ranges::find(image.functions, offer.symbol, &Function::name);
  for (const Function *sibling : findSiblings(image, *kernel)) {
    std::string key = CachedConversion::keyOf(*sibling, offer.block);
    if (!findJob(key))
      jobs.emplace_back(Offer{key, sibling->name, offer.block, offer.image}, /*takesTime=*/false);
  }
}

void Background::start(Job &job) {
  const Offer &offer = job.offer;
  std::string image = job.claim->pathOf("original.cubin");
  writeFiles({{image, offer.image}});
  std::vector<std::string> command{request.settings.converter,
                                   "convert",
                                   image,
                                   "--kernel=" + offer.symbol,
                                   "--threads=" + std::to_string(offer.block[0]) + "x" +
                                       std::to_string(offer.block[1]),
                                   "--output=" + job.claim->pathOf(CachedConversion::cubinName)};
  if (request.isStrict)
    command.emplace_back("--strict");
  job.converter.emplace(command, job.claim->pathOf(converterLog), Tool::Place::Background);
}

/// What `resass` said of its failure, or empty.
static std::string complaintIn(const std::string &log) {
  constexpr std::string_view prefix = "resass: ";
  std::ifstream stream(log);
  for (std::string line; std::getline(stream, line);)
    if (line.starts_with(prefix))
      return line.substr(prefix.size());
  return "";
}

void Background::collect(Job &job) {
  int status = job.converter->status.value_or(-1);
  std::string cubin = CachedConversion::cubinName;
  std::string complaint = complaintIn(job.claim->pathOf(converterLog));
  if (status == 0)
    job.claim->publish(job.offer.symbol, "",
                       {cubin, cubin + ".launch.json", cubin + ".receipt.json"});
  // The same build would come to the same end again.
  else if (complaint.starts_with(reasons::declined) || complaint.starts_with("internal error"))
    job.claim->publish(job.offer.symbol, complaint, {});
  else if (WIFSIGNALED(status))
    throw InputError(std::string("the converter was killed: ") + strsignal(WTERMSIG(status)));
  else
    throw InputError(complaint.empty()
                         ? "the converter failed without a word; is the disk full?"
                         : complaint.substr(complaint.starts_with("error: ") ? 7 : 0));
  job.claim.reset();
  job.converter.reset();
}

void Background::advance(Job &job) {
  bool hasRun = job.converter.has_value();
  if (hasRun && !job.converter->reap(/*waits=*/false))
    return;
  if (hasRun)
    collect(job);
  std::optional<CachedConversion> found = CachedConversion::find(cache, job.offer.key);
  if (!found && hasRun)
    throw InputError("its result is damaged, or was removed as it was made");
  if (!found) {
    auto isRunning = [](const Job &each) { return each.converter.has_value(); };
    if (std::ranges::count_if(jobs, isRunning) < mostRunning)
      job.claim = cache.claim(job.offer.key, /*waits=*/false);
    // If another process has the claim, a later step finds its entry or takes its place.
    if (!job.claim)
      return;
    found = CachedConversion::find(cache, job.offer.key);
    if (!found)
      return start(job);
  }
  drop(job);
  ledger.announce();
  if (job.takesTime && found->conversion)
    addSiblings(job.offer);
}

void Background::drop(Job &job) {
  job.isDone = true;
  job.converter.reset();
  if (std::unique_ptr<Cache::Claim> claim = std::move(job.claim))
    claim->abandon();
}

void Background::step() {
  takeOffers();
  for (Job &job : jobs) {
    try {
      if (!job.isDone)
        advance(job);
    } catch (const std::exception &error) {
      drop(job);
      if (failures.empty())
        ledger.sayOnce("warning", std::string("a kernel that can't be converted runs as it is: ") +
                                      error.what());
      failures.insert(job.offer.key);
    }
  }
}

void Background::stop() { std::ranges::for_each(jobs, drop); }

std::string Background::explain(const Label &awaited) const {
  if (!awaited.reason.empty())
    return awaited.reason;
  if (std::optional<Cache::Entry> entry = cache.find(awaited.key))
    return entry->problem.empty() ? std::string(reasons::notReady) : entry->problem;
  if (failures.contains(awaited.key))
    return "converting it failed";
  if (findJob(awaited.key))
    return std::string(reasons::unfinished);
  return std::ranges::count(ledger.offers(), awaited.key, &Offer::key)
             ? "it took too little time"
             : "the run has too many kernels to convert at once";
}
