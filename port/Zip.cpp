#include "port/Zip.h"

#include "lifter/container/Limits.h"

#include <archive.h>
#include <archive_entry.h>
#include <clocale>

using namespace resass;
using namespace resass::port;

static constexpr uint64_t mostZipMembers = 1 << 18, mostMemberBytes = 4ULL << 30,
                          mostZipBytes = 64ULL << 30;

namespace {
/// libarchive converts names from and to the locale's encoding.
class Utf8Names {
public:
  Utf8Names() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before = uselocale(utf8);
  }
  Utf8Names(const Utf8Names &) = delete;
  ~Utf8Names() { uselocale(before); }

private:
  locale_t before;
};
} // namespace

/// A warning counts too: libarchive gives one for a wrong checksum.
static int64_t checked(archive *zip, int64_t result) {
  if (result >= 0)
    return result;
  const char *message = archive_error_string(zip);
  throw InputError(std::string("a damaged or unsupported package: ") + (message ? message : ""));
}

static void forEachEntry(Bytes file, const std::function<void(archive *, archive_entry *)> &visit) {
  Utf8Names names;
  std::shared_ptr<archive> zip(archive_read_new(), archive_read_free);
  if (isZip(file)) {
    // This reader follows the central directory, as pip does.
    archive_read_support_format_zip_seekable(zip.get());
  } else {
    archive_read_support_format_tar(zip.get());
    // With a warning, libarchive says that it would start another program for this.
    for (auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                         archive_read_support_filter_xz, archive_read_support_filter_zstd})
      checked(zip.get(), support(zip.get()));
  }
  checked(zip.get(), archive_read_open_memory(zip.get(), file.data(), file.size()));
  for (archive_entry *entry = nullptr;
       checked(zip.get(), archive_read_next_header(zip.get(), &entry)) != ARCHIVE_EOF;)
    visit(zip.get(), entry);
}

void port::forEachMember(Bytes file, PackageBudget &budget,
                         const std::function<void(const ZipMember &)> &visit) {
  auto charge = [&](archive *, archive_entry *entry) {
    limits::check(++budget.members, mostZipMembers, "the number of members");
    limits::check(archive_entry_size(entry), mostMemberBytes, "the size of a member");
    limits::check(budget.bytes += archive_entry_size(entry), mostZipBytes,
                  "the size of all members");
  };
  if (isZip(file))
    forEachEntry(file, charge);
  forEachEntry(file, [&](archive *zip, archive_entry *entry) {
    if (!isZip(file))
      charge(zip, entry);
    const char *name = archive_entry_pathname(entry);
    ZipMember member{name ? name : "", {}, {archive_entry_clone(entry), archive_entry_free}};
    naming(member.name, [&] {
      std::array<uint8_t, 1 << 16> piece{};
      uint64_t stated = archive_entry_size(entry);
      member.contents.reserve(stated);
      while (int64_t size = checked(zip, archive_read_data(zip, piece.data(), piece.size()))) {
        if (member.contents.size() + size > stated)
          throw InputError("corrupt: it is larger than it says");
        member.contents.insert(member.contents.end(), piece.begin(), piece.begin() + size);
      }
      visit(member);
    });
  });
}

ZipWriter::ZipWriter() : writer(archive_write_new(), archive_write_free) {
  auto append = [](archive *, void *to, const void *data, size_t size) noexcept -> la_ssize_t {
    try {
      const auto *start = static_cast<const uint8_t *>(data);
      static_cast<Blob *>(to)->insert(static_cast<Blob *>(to)->end(), start, start + size);
      return size;
    } catch (const std::bad_alloc &) {
      return -1;
    }
  };
  archive_write_set_format_zip(writer.get());
  archive_write_set_bytes_per_block(writer.get(), 0);
  checked(writer.get(), archive_write_open(writer.get(), &bytes, nullptr, append, nullptr));
}

void ZipWriter::add(const ZipMember &member, Bytes contents) {
  Utf8Names names;
  archive_entry_set_size(member.entry.get(), contents.size());
  checked(writer.get(), archive_write_header(writer.get(), member.entry.get()));
  // A call takes at most 2 GiB.
  for (Bytes rest = contents; !rest.empty();) {
    Bytes piece = rest.first(std::min<size_t>(rest.size(), 1 << 30));
    checked(writer.get(), archive_write_data(writer.get(), piece.data(), piece.size()));
    rest = rest.subspan(piece.size());
  }
}

Blob ZipWriter::finish() {
  checked(writer.get(), archive_write_close(writer.get()));
  return std::move(bytes);
}
