#include "tools/resass-exec/CacheRoot.h"

#include "runtime/exec/Trust.h"
#include "support/InputFile.h"
#include "support/Sha256.h"
#include "tools/resass-exec/Usage.h"

#include <algorithm>
#include <charconv>
#include <fnmatch.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;
namespace fs = std::filesystem;

static fs::path defaultCacheRoot() {
  for (auto [variable, rest] : {std::pair("RESASS_CACHE", "kernels"),
                                {"XDG_CACHE_HOME", "resass/kernels"},
                                {"HOME", ".cache/resass/kernels"}})
    if (const char *value = std::getenv(variable); value && *value)
      return fs::path(value) / rest;
  throw InputError("there is no home folder to keep the cache in; give --cache DIR");
}

static uint64_t readCacheLimit() {
  const char *variable = std::getenv("RESASS_CACHE_LIMIT");
  std::string_view text = variable && *variable ? variable : "4G", units = "KMG";
  uint32_t count = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end + 1 != text.end() || units.find(*end) == units.npos)
    throw InputError("RESASS_CACHE_LIMIT takes a size such as 500M or 4G, not '" +
                     std::string(text) + "'");
  return uint64_t{count} << 10 * (1 + units.find(*end));
}

CacheRoot::CacheRoot(const std::string &given)
    : root(fs::absolute(given.empty() ? defaultCacheRoot() : fs::path(given))),
      limit(readCacheLimit()) {
  if (access(root.c_str(), F_OK) == 0)
    checkTrustedFolder(root);
}

std::string CacheRoot::folderFor(const std::string &converter, bool isStrict) const {
  if (access(converter.c_str(), X_OK) != 0)
    throw InputError("converting and porting need the program " + converter +
                     "; without it, see --record and --use");
  const char *variable = std::getenv("RESASS_PTXAS");
  std::string ptxas = variable ? variable : "";
  if (ptxas.find('/') != ptxas.npos && access(ptxas.c_str(), R_OK) == 0)
    ptxas = naming(ptxas, [&] { return sha256(InputFile(ptxas).bytes()); });
  std::string build = sha256(InputFile(converter).bytes()) + (isStrict ? ",strict," : ",,") + ptxas;
  return root / ("resass-" + std::to_string(Cache::formatVersion) + "-" +
                 sha256(asBytes(build)).substr(0, 16));
}

std::vector<Cache> CacheRoot::caches() const {
  // Nothing else is ever removed, whatever folder the user has named.
  std::string pattern = "resass-[0-9]-";
  for (int digit = 0; digit < 16; ++digit)
    pattern += "[0-9a-f]";
  std::vector<Cache> all;
  std::error_code error;
  for (fs::directory_iterator it(root, error), end; !error && it != end; it.increment(error))
    if (fnmatch(pattern.c_str(), it->path().filename().c_str(), 0) == 0)
      all.emplace_back(it->path());
  return all;
}

std::vector<CacheRoot::Item> CacheRoot::items() const {
  std::vector<Item> all;
  for (const Cache &cache : caches())
    for (const std::string &key : cache.keys()) {
      // Another process may be removing it.
      std::error_code error;
      fs::path folder = fs::path(cache.folder) / key;
      Item item{cache, key, 0, fs::last_write_time(folder, error)};
      for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error))
        if (uintmax_t size = it->file_size(error); !error)
          item.bytes += size;
      all.push_back(item);
    }
  std::ranges::sort(all, std::greater(), &Item::used);
  return all;
}

void CacheRoot::show() const {
  constexpr double mebibyte = 1 << 20;
  std::vector<std::pair<Item, Cache::Entry>> rows;
  std::set<std::string> titles;
  uint64_t bytes = 0;
  for (const Item &item : items()) {
    rows.emplace_back(item, item.cache.find(item.key).value_or(
                                Cache::Entry{.title = item.key, .problem = "damaged"}));
    titles.insert(rows.back().second.title);
    bytes += item.bytes;
  }
  std::printf("%s holds %s in %.1f of at most %.1f MiB\n", root.c_str(),
              counted(rows.size(), "entry", "entries").c_str(), bytes / mebibyte, limit / mebibyte);
  if (!rows.empty())
    std::printf("%8s %11s  %-8s  %s\n", "MiB", "days unused", "build", "entry");
  std::map<std::string, std::string> names = namesForReport(titles);
  for (const auto &[item, entry] : rows) {
    auto unused =
        std::chrono::floor<std::chrono::days>(fs::file_time_type::clock::now() - item.used);
    std::string state = entry.problem.substr(0, entry.problem.find(':'));
    if (state.empty())
      state = item.key.starts_with("port") ? "ported" : "converted";
    std::printf("%8.1f %11d  %.8s  %s  [%s]\n", item.bytes / mebibyte,
                static_cast<int>(unused.count()),
                item.cache.folder.substr(item.cache.folder.rfind('-') + 1).c_str(), state.c_str(),
                names.at(entry.title).c_str());
  }
}

void CacheRoot::trimTo(uint64_t bytes) const {
  for (uint64_t sum = 0; const Item &item : items()) {
    sum += item.bytes;
    if (sum >= bytes)
      item.cache.discard(item.key);
  }
  for (const Cache &cache : caches())
    cache.sweep();
}

void CacheRoot::clear() const {
  for (const Cache &cache : caches())
    if (access(cache.folder.c_str(), W_OK) != 0 && errno != ENOENT)
      throw InputError("can't clear " + cache.folder + ": " + std::strerror(errno));
  trimTo(0);
}
