#include "runtime/exec/Ledger.h"

#include "support/Error.h"

#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;

static constexpr uint64_t ledgerMagic = 0x7265736173734c00, ledgerVersion = 1;

/// All zeros but for `stamp` is an empty ledger. Nothing is ever removed or moved.
struct Ledger::Contents {
  struct Row {
    Tally tally;
    std::atomic<bool> isWritten;
    Outcome outcome;
    Shape shape;
    std::array<Text, 4> texts;
  };

  uint64_t stamp;
  std::atomic<bool> failed;
  std::atomic<uint64_t> usedRows, usedText;
  std::array<std::atomic<uint64_t>, 1024> said;
  /// For all that finds no room.
  Tally overflow;
  std::array<Row, 1 << 15> rows;
  std::array<char, 12 << 20> text;
};

void Ledger::create(const std::string &path) {
  int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  // With room reserved, a full disk can't fault a write through the mapping.
  int error = file < 0 ? errno : posix_fallocate(file, 0, sizeof(Contents));
  uint64_t stamp = ledgerMagic + ledgerVersion;
  if (!error && write(file, &stamp, sizeof stamp) < 0)
    error = errno;
  if (file >= 0)
    close(file);
  if (error)
    throw InputError("can't create " + path + ": " + std::strerror(error));
}

Ledger::Ledger(const std::string &path) {
  int file = ::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
  struct stat status{};
  uint64_t stamp = 0;
  bool isLedger = file >= 0 && fstat(file, &status) == 0 && status.st_uid == geteuid() &&
                  status.st_size == sizeof(Contents) && ::read(file, &stamp, sizeof stamp) > 0 &&
                  stamp == ledgerMagic + ledgerVersion;
  void *mapping =
      mmap(nullptr, sizeof(Contents), PROT_READ | PROT_WRITE,
           isLedger ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, isLedger ? file : -1, 0);
  if (file >= 0)
    close(file);
  if (mapping == MAP_FAILED)
    throw std::bad_alloc();
  contents = static_cast<Contents *>(mapping);
}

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

Tally &Ledger::open(const Label &label) {
  std::array<Text, 4> texts{intern(label.symbol), intern(label.reason), intern(label.codeSha256),
                            intern(label.imageSha256)};
  uint64_t index = contents->usedRows++;
  if (index >= contents->rows.size() || contents->usedText > contents->text.size())
    return contents->overflow;
  Contents::Row &row = contents->rows[index];
  row.outcome = label.outcome;
  row.shape = label.shape;
  row.texts = texts;
  row.isWritten = true;
  return row.tally;
}

void Ledger::sayOnce(const char *severity, const std::string &text) {
  uint64_t hash = std::hash<std::string>()(text) | 1;
  for (std::atomic<uint64_t> &slot : contents->said) {
    uint64_t found = 0;
    if (slot.compare_exchange_strong(found, hash))
      std::fprintf(stderr, "resass-exec: %s: %s\n", severity, text.c_str());
    if (found == 0 || found == hash)
      return;
  }
}

void Ledger::markFailed() { contents->failed = true; }
bool Ledger::hasFailed() const { return contents->failed; }

std::map<Label, Counts> Ledger::read() const {
  std::map<Label, Counts> sums;
  auto add = [&](const Label &label, const Tally &tally) {
    if (!tally.launches)
      return;
    Counts &sum = sums[label];
    sum.launches += tally.launches;
    sum.timed += tally.timed;
    sum.nanoseconds += tally.nanoseconds;
  };
  std::string_view all(contents->text.data(), contents->text.size());
  auto spell = [&](Text text) {
    return std::string(all.substr(std::min<size_t>(text.offset, all.size()), text.size));
  };
  for (size_t i = 0; i < std::min<size_t>(contents->usedRows, contents->rows.size()); ++i)
    if (const Contents::Row &row = contents->rows[i]; row.isWritten)
      add({row.outcome, spell(row.texts[0]), spell(row.texts[1]), spell(row.texts[2]),
           spell(row.texts[3]), row.shape},
          row.tally);
  add({.reason = "not told apart: the run has too many kernels"}, contents->overflow);
  return sums;
}
