#include "port/Splices.h"

#include <algorithm>

using namespace resass;
using namespace resass::port;

void Splices::push(Range old, std::shared_ptr<const Blob> bytes) {
  if (!splices.empty() && old.offset < splices.back().old.end())
    throw InputError("corrupt: the file's fatbins overlap");
  int64_t growth = (splices.empty() ? 0 : splices.back().growth) + bytes->size() - old.size;
  splices.push_back({old, std::move(bytes), growth});
}

void Splices::add(Range old, Blob bytes) {
  push(old, std::make_shared<const Blob>(std::move(bytes)));
}

std::vector<Splices::Splice>::const_iterator Splices::firstAfter(uint64_t offset) const {
  return std::ranges::upper_bound(splices, offset, {},
                                  [](const Splice &splice) { return splice.old.end(); });
}

Splices Splices::within(Range part) const {
  Splices own;
  for (auto it = firstAfter(part.offset); it != splices.end() && it->old.end() <= part.end(); ++it)
    if (it->old.offset >= part.offset)
      own.push({it->old.offset - part.offset, it->old.size}, it->bytes);
  return own;
}

uint64_t Splices::moved(uint64_t offset) const {
  auto next = firstAfter(offset);
  return next == splices.begin() ? offset : offset + std::prev(next)->growth;
}

bool Splices::movesNothing() const {
  return std::ranges::none_of(splices, [](const Splice &splice) { return splice.growth != 0; });
}

void Splices::appendResult(Bytes original, Blob &out) const {
  auto append = [&](Bytes bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); };
  uint64_t done = 0;
  for (const Splice &splice : splices) {
    append(slice(original, done, splice.old.offset - done, "a fatbin"));
    append(*splice.bytes);
    done = splice.old.end();
  }
  append(slice(original, done, original.size() - done, "a fatbin"));
}

void Splices::overwrite(std::span<uint8_t> bytes) const {
  for (const Splice &splice : splices) {
    slice(bytes, splice.old.offset, splice.bytes->size(), "a fatbin");
    std::ranges::copy(*splice.bytes, bytes.begin() + splice.old.offset);
  }
}
