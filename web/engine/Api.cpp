// What the worker calls. Each function leaves its result, or else the text of its failure, for
// `resass_result_data`, and returns whether it succeeded.

#include "web/engine/Job.h"
#include "web/engine/Summary.h"
#include "web/engine/View.h"

using namespace resass;

namespace {

struct Session {
  web::OpenFiles files;
  std::map<uint32_t, web::Job> jobs;
  /// They keep the last images of each side in memory.
  web::OpenBuild loadedA{files}, loadedB{files};
  /// As `resass_choose` set them.
  diff::FunctionPair pair;
  diff::Settings settings;
  std::string text;

  web::Job &job(uint32_t id) { return jobs.try_emplace(id, files).first->second; }

  bool answer(std::string given, bool succeeded) {
    text = std::move(given);
    return succeeded;
  }

  template <typename Action>
  bool attempt(const Action &action) {
    try {
      if constexpr (std::is_void_v<decltype(action())>)
        return action(), true;
      else
        return answer(action(), true);
    } catch (const InputError &error) {
      return answer(error.what(), false);
    } catch (const Decline &decline) {
      std::string place =
          decline.address ? " At " + diff::hex(*decline.address) + ": " + decline.instruction : "";
      return answer("Declined [" + decline.cause + "]: " + decline.what() + place, false);
    } catch (const std::exception &error) {
      return answer(std::string("internal error, a bug in resass: ") + error.what(), false);
    }
  }
} session;

} // namespace

extern "C" {

const char *resass_result_data() { return session.text.data(); }
size_t resass_result_size() { return session.text.size(); }

/// The number of parts.
bool resass_open(uint32_t file, double size) {
  return session.attempt([&] {
    auto opened = session.files.try_emplace(file, file, static_cast<uint64_t>(size)).first;
    return std::to_string(opened->second.partCount());
  });
}

void resass_close(uint32_t file) { session.files.erase(file); }

/// The functions of a part.
bool resass_list(uint32_t file, unsigned part) {
  return session.attempt([&] { return web::functionsOf(session.files.get(file), part); });
}

/// An image's bytes.
bool resass_image(uint32_t file, unsigned number) {
  return session.attempt([&] {
    return std::string(asText(session.files.get(file).readImage(number)->cubin.bytes()));
  });
}

/// Sets one side of the next summary or view. Part 0 is no function, and 0 threads are unknown.
bool resass_choose(bool isB, uint32_t file, unsigned part, unsigned index, unsigned threads,
                   unsigned sharedBytes) {
  return session.attempt([&] {
    web::OpenBuild &loaded = isB ? session.loadedB : session.loadedA;
    (isB ? session.pair.b : session.pair.a) =
        part ? loaded.load(session.files.get(file).entry(part, index)) : diff::Code();
    (isB ? session.settings.launchB : session.settings.launchA) = {
        threads ? std::optional(threads) : std::nullopt, sharedBytes};
  });
}

bool resass_summary() {
  return session.attempt([&] { return web::summaryOf(session.pair); });
}

bool resass_view() {
  return session.attempt([&] {
    const diff::Code &a = session.pair.a;
    if (a.entry.isPtx != session.pair.b.entry.isPtx)
      throw InputError("PTX can be compared only with PTX.");
    diff::Outcome outcome(session.pair, session.settings);
    if (outcome.decline)
      throw Decline(*outcome.decline);
    // Equal bytes are identical even if they can't be decoded. This throws the reason for that.
    if (!outcome.counts())
      diff::Program undecodable(a.data, *a.selection.function);
    return web::viewOf(outcome);
  });
}

// A job begins with the first call that names it. See Job.h.

bool resass_job_file(uint32_t job, bool isB, uint32_t file) {
  return session.attempt([&] { session.job(job).addFile(isB, file); });
}

bool resass_job_image(uint32_t job, bool isB, uint32_t file, unsigned part, unsigned index,
                      bool isNamed) {
  return session.attempt(
      [&] { session.job(job).addImage(isB, session.files.get(file).entry(part, index), isNamed); });
}

bool resass_job_step(uint32_t job, bool isReport) {
  return session.attempt([&] {
    if (!session.jobs.contains(job))
      throw InputError("the engine was restarted, perhaps for lack of memory");
    return isReport ? session.job(job).nextOfReport() : session.job(job).nextPairs();
  });
}

void resass_job_end(uint32_t job) { session.jobs.erase(job); }

} // extern "C"
