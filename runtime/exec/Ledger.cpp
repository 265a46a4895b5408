#include "runtime/exec/Ledger.h"

#include <algorithm>
#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;
using std::chrono::system_clock;

static constexpr uint64_t ledgerMagic = 0x7265736173734c00, ledgerVersion = 3;
static constexpr const char *ledgerName = "resass-ledger";

/// All zeros but for the header is an empty ledger. Nothing is ever removed or moved. The images of
/// the offers follow it.
struct Ledger::Contents {
  struct Header {
    uint64_t stamp;
    system_clock::time_point start;
  };
  struct Row {
    Tally tally;
    std::atomic<bool> isWritten;
    Outcome outcome;
    Shape shape;
    std::array<Text, 5> texts;
    system_clock::time_point opened;
  };
  struct OfferRow {
    std::atomic<bool> isWritten;
    Text key, symbol;
    Sizes block;
    uint64_t imageOffset, imageBytes;
  };

  Header header;
  std::atomic<bool> failed;
  std::atomic<uint64_t> announcements, usedRows, usedText, usedOffers, usedImages;
  std::array<std::atomic<uint64_t>, 1 << 13> given;
  /// For all that finds no room.
  Tally overflow;
  std::array<Row, 1 << 15> rows;
  std::array<OfferRow, 1 << 12> offers;
  std::array<char, 12 << 20> text;
};

std::string Ledger::create(bool takesOffers) {
  // Only the pages that are written take memory.
  constexpr size_t roomForImages = 512 << 20;
  Contents::Header header{ledgerMagic + ledgerVersion, system_clock::now()};
  int file = memfd_create(ledgerName, MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, sizeof(Contents) + (takesOffers ? roomForImages : 0)) != 0 ||
      write(file, &header, sizeof header) < 0)
    throw InputError(std::string("can't create the run's ledger: ") + std::strerror(errno));
  return std::filesystem::canonical("/proc/self") / "fd" / std::to_string(file);
}

/// Once resass-exec has ended, its number may be another process's, whose files aren't ours to
/// open.
static int openLedgerFile(const std::string &path) {
  std::error_code ignored;
  bool isNamed =
      std::filesystem::read_symlink(path, ignored).native().find(ledgerName) != std::string::npos;
  return isNamed ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
}

Ledger::Ledger(const std::string &path) {
  int file = openLedgerFile(path);
  struct stat status{};
  uint64_t stamp = 0;
  bool isLedger = file >= 0 && fstat(file, &status) == 0 && status.st_uid == geteuid() &&
                  std::cmp_greater_equal(status.st_size, sizeof(Contents)) &&
                  ::read(file, &stamp, sizeof stamp) > 0 && stamp == ledgerMagic + ledgerVersion;
  size_t size = isLedger ? status.st_size : sizeof(Contents);
  void *mapping =
      mmap(nullptr, size, PROT_READ | PROT_WRITE,
           isLedger ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, isLedger ? file : -1, 0);
  if (file >= 0)
    close(file);
  if (mapping == MAP_FAILED)
    throw std::bad_alloc();
  madvise(mapping, size, MADV_DONTDUMP);
  contents = static_cast<Contents *>(mapping);
  images = std::span(static_cast<uint8_t *>(mapping), size).subspan(sizeof(Contents));
  if (!isLedger)
    contents->header.start = system_clock::now();
}

system_clock::time_point Ledger::start() const { return contents->header.start; }

Ledger::Text Ledger::intern(const std::string &text) {
  std::lock_guard lock(mutex);
  auto [known, isNew] = interned.try_emplace(text);
  if (!isNew)
    return known->second;
  uint64_t offset = contents->usedText.fetch_add(text.size());
  if (offset + text.size() <= contents->text.size()) {
    text.copy(contents->text.data() + offset, text.size());
    known->second = {static_cast<uint32_t>(offset), static_cast<uint32_t>(text.size())};
  }
  return known->second;
}

std::string Ledger::spell(Text text) const {
  std::string_view all(contents->text.data(), contents->text.size());
  return std::string(all.substr(std::min<size_t>(text.offset, all.size()), text.size));
}

Tally &Ledger::open(const Label &label) {
  std::array<Text, 5> texts{intern(label.symbol), intern(label.reason), intern(label.codeSha256),
                            intern(label.imageSha256), intern(label.key)};
  uint64_t index = contents->usedRows++;
  if (index >= contents->rows.size() || contents->usedText > contents->text.size())
    return contents->overflow;
  Contents::Row &row = contents->rows[index];
  row.outcome = label.outcome;
  row.shape = label.shape;
  row.texts = texts;
  row.opened = system_clock::now();
  row.isWritten = true;
  return row.tally;
}

std::map<Label, Counts> Ledger::read() const {
  std::map<Label, Counts> sums;
  auto add = [&](const Label &label, const Tally &tally, system_clock::time_point opened) {
    if (tally.launches)
      sums[label] += Counts{tally.launches, tally.timed, tally.nanoseconds, tally.nodes,
                            tally.before,   tally.after, opened - start()};
  };
  for (size_t i = 0; i < std::min<size_t>(contents->usedRows, contents->rows.size()); ++i)
    if (const Contents::Row &row = contents->rows[i]; row.isWritten)
      add({row.outcome, spell(row.texts[0]), spell(row.texts[1]), spell(row.texts[2]),
           spell(row.texts[3]), spell(row.texts[4]), row.shape},
          row.tally, row.opened);
  add({.reason = "not told apart: the run has too many kernels"}, contents->overflow, start());
  return sums;
}

bool Ledger::isFirstWith(const std::string &text) {
  uint64_t hash = std::hash<std::string>()(text) | 1;
  for (std::atomic<uint64_t> &slot : contents->given)
    if (uint64_t found = 0; slot.compare_exchange_strong(found, hash) || found == hash)
      return found == 0;
  return false;
}

void Ledger::sayOnce(const char *severity, const std::string &text) {
  if (isFirstWith(text))
    std::fprintf(stderr, "resass-exec: %s: %s\n", severity, text.c_str());
}

void Ledger::markFailed() { contents->failed = true; }
bool Ledger::hasFailed() const { return contents->failed; }

void Ledger::offer(const Offer &offer) {
  Text key = intern(offer.key), symbol = intern(offer.symbol);
  uint64_t index = contents->usedOffers++;
  uint64_t offset = contents->usedImages.fetch_add(offer.image.size());
  if (index >= contents->offers.size() || offset + offer.image.size() > images.size() ||
      contents->usedText > contents->text.size())
    return;
  std::ranges::copy(offer.image, images.begin() + offset);
  Contents::OfferRow &row = contents->offers[index];
  row.key = key;
  row.symbol = symbol;
  row.block = offer.block;
  row.imageOffset = offset;
  row.imageBytes = offer.image.size();
  row.isWritten = true;
}

std::vector<Offer> Ledger::offers() const {
  std::vector<Offer> all;
  for (size_t i = 0; i < std::min<size_t>(contents->usedOffers, contents->offers.size()); ++i)
    if (const Contents::OfferRow &row = contents->offers[i]; row.isWritten)
      all.push_back({spell(row.key), spell(row.symbol), row.block,
                     slice(images, row.imageOffset, row.imageBytes, "an image")});
  return all;
}

void Ledger::announce() { ++contents->announcements; }
uint64_t Ledger::announcements() const { return contents->announcements; }
