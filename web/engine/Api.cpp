// What the worker calls. Each function leaves its result, or else the text of its failure, for
// `resass_result_data`, and returns whether it succeeded.

#include "web/engine/OpenFile.h"
#include "web/engine/View.h"

#include <cxxabi.h>

using namespace resass;

namespace {

struct Session {
  std::map<uint32_t, web::OpenFile> files;
  std::vector<uint8_t> outlineBuffer;
  std::shared_ptr<const LoadedImage> image;
  std::optional<diff::Outcome> outcome;
  std::string text;
  Bytes result;

  const web::OpenFile &file(uint32_t handle) const {
    auto found = files.find(handle);
    if (found == files.end())
      throw InputError("the file is not open");
    return found->second;
  }

  Selection select(uint32_t handle, unsigned number, unsigned function) const {
    std::shared_ptr<const LoadedImage> loaded = file(handle).load(number);
    if (function >= loaded->cubin.functions.size())
      throw InputError("the image has no such function");
    return {loaded, &loaded->cubin.functions[function]};
  }

  bool answer(std::string given, bool succeeded) {
    text = std::move(given);
    result = asBytes(text);
    return succeeded;
  }

  template <typename Action>
  bool attempt(const Action &action) {
    try {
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

/// The demangler recurses, and a browser's stack is small.
std::string demangled(const std::string &symbol) {
  constexpr size_t longest = 4096;
  if (!symbol.starts_with("_Z") || symbol.size() > longest)
    return symbol;
  std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

diff::Launch launchOf(unsigned threads, unsigned sharedBytes) {
  return {threads ? std::optional(threads) : std::nullopt, sharedBytes};
}

} // namespace

extern "C" {

const uint8_t *resass_result_data() { return session.result.data(); }
size_t resass_result_size() { return session.result.size(); }

/// The number of images.
bool resass_open(uint32_t file, double size) {
  return session.attempt([&] {
    auto opened = session.files.try_emplace(file, file, static_cast<uint64_t>(size)).first;
    return std::to_string(opened->second.imageCount());
  });
}

/// The functions of an image.
bool resass_list(uint32_t file, unsigned number) {
  return session.attempt([&] {
    LoadedImage image = session.file(file).outline(number, session.outlineBuffer);
    const Cubin &cubin = image.cubin;
    diff::JsonWriter json;
    json.array(cubin.functions, [&](const Function &function) {
      json.object([&] {
        json["file"].number(file);
        json["image"].number(number);
        json["index"].number(&function - cubin.functions.data());
        json["symbol"].text(function.name);
        json["name"].text(demangled(function.name));
        json["arch"].text(cubin.architecture.name());
        json["isSupported"].flag(cubin.architecture.isSupported());
        json["isKernel"].flag(function.isKernel);
        json["instructions"].number(function.instructionCount());
      });
    });
    return json.take();
  });
}

/// An image's bytes.
bool resass_image(uint32_t file, unsigned number) {
  bool succeeded = session.attempt([&] {
    session.image = session.file(file).load(number);
    return std::string();
  });
  if (succeeded)
    session.result = session.image->cubin.bytes();
  return succeeded;
}

/// The view of two functions. Zero threads means that the block size is unknown.
bool resass_compare(uint32_t fileA, unsigned imageA, unsigned functionA, unsigned threadsA,
                    unsigned sharedA, uint32_t fileB, unsigned imageB, unsigned functionB,
                    unsigned threadsB, unsigned sharedB) {
  return session.attempt([&] {
    session.outcome.reset();
    diff::FunctionPair pair{diff::Code(session.select(fileA, imageA, functionA)),
                            diff::Code(session.select(fileB, imageB, functionB)),
                            diff::Basis::Choice};
    const diff::Outcome &outcome = session.outcome.emplace(
        pair, diff::Settings{launchOf(threadsA, sharedA), launchOf(threadsB, sharedB)});
    if (outcome.decline)
      throw Decline(*outcome.decline);
    return web::viewOf(outcome);
  });
}

/// What `resass diff --json` prints for the last comparison.
bool resass_report() {
  return session.attempt([&] {
    if (!session.outcome)
      throw InputError("nothing has been compared");
    diff::JsonReport report;
    diff::Tally tally;
    tally.add(*session.outcome);
    std::string start = report.add(*session.outcome);
    return start + report.finish(tally);
  });
}

} // extern "C"
