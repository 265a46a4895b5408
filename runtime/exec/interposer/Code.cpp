#include "runtime/exec/interposer/Code.h"

#include "runtime/exec/Reasons.h"
#include "support/Sha256.h"

#include <algorithm>

using namespace resass;
using namespace resass::exec;

const Wrapper *exec::asWrapper(const void *image) {
  return std::strncmp(static_cast<const char *>(image), "\xb1\x43\x62\x46", 4) == 0
             ? static_cast<const Wrapper *>(image)
             : nullptr;
}

Bytes exec::measureImage(const void *image) {
  constexpr std::string_view fatbinMagic = "\x50\xed\x55\xba";
  constexpr size_t unbounded = size_t{1} << 40;
  Bytes bytes(static_cast<const uint8_t *>(image), unbounded);
  if (const Wrapper *wrapper = asWrapper(image))
    return measureImage(wrapper->fatbin);
  if (asText(bytes).starts_with(fatbinMagic))
    return bytes.first(load<uint16_t>(bytes, 6, "a fatbin header") +
                       load<uint64_t>(bytes, 8, "a fatbin header"));
  if (!elf::hasMagic(bytes))
    return {};
  elf::File file(bytes);
  uint64_t size =
      std::max(file.header.sectionsOffset + file.sections.size() * sizeof(elf::SectionHeader),
               file.header.segmentsOffset + file.header.segmentCount * sizeof(elf::Segment));
  for (const elf::Section &section : file.sections)
    if (section.hasContents())
      size = std::max(size, section.offset + section.size);
  return bytes.first(size);
}

Code::Code(const void *image, bool isPreserved) : bytes(measureImage(image)) {
  if (isPreserved)
    return;
  copy.assign(bytes.begin(), bytes.end());
  bytes = copy;
}

Code::Code(const std::string &path) {
  InputFile file(path);
  if (!elf::hasMagic(file.bytes()) && !asText(file.bytes()).starts_with("\x50\xed\x55\xba"))
    return;
  copy.assign(file.bytes().begin(), file.bytes().end());
  bytes = copy;
}

[[noreturn]] static void failAsUnknown(const std::string &phrase) {
  throw Code::Unknown("unknown-code", phrase);
}

bool exec::runsOn(Architecture code, unsigned sm) {
  return Image{.sm = code.sm, .suffix = code.specific ? 'a' : '\0'}.runsOn(sm);
}

Code::Index Code::makeIndex(unsigned sm) const try {
  Index index;
  const char *forced = std::getenv("CUDA_FORCE_PTX_JIT");
  if (bytes.empty() || (forced && *forced == '1' && !elf::hasMagic(bytes)))
    return index;
  for (const Image &image : findImages(bytes)) {
    if (image.sm && !runsOn({image.sm}, sm))
      continue;
    LoadedImage loaded(image);
    const Cubin &cubin = loaded.cubin;
    for (size_t i = 0; i < cubin.functions.size() && runsOn(cubin.architecture, sm); ++i) {
      std::vector<Place> &places = index[cubin.functions[i].name];
      std::erase_if(places, [&](const Place &place) { return place.sm < cubin.architecture.sm; });
      if (places.empty() || places.front().sm == cubin.architecture.sm)
        places.push_back({image, cubin.architecture.sm, i, cubin.functions[i].parameterBytes});
    }
  }
  return index;
} catch (const Decline &decline) {
  if (decline.cause == "no-machine-code")
    return {};
  failAsUnknown(std::string("its image can't be read: ") + decline.what());
} catch (const InputError &error) {
  failAsUnknown(std::string("its image can't be read: ") + error.what());
}

const std::vector<Code::Place> &Code::placesOf(const std::string &symbol, unsigned sm) {
  std::lock_guard lock(mutex);
  if (!indices.contains(sm))
    indices.emplace(sm, makeIndex(sm));
  auto found = indices[sm].find(symbol);
  if (found == indices[sm].end())
    failAsUnknown(std::string(reasons::noMachineCode) + Architecture{sm}.name());
  return found->second;
}

uint32_t Code::paramBytes(const std::string &symbol, unsigned sm) {
  return placesOf(symbol, sm).front().paramBytes;
}

const Code::Digest &Code::digestOf(const Place &place) {
  std::lock_guard lock(mutex);
  if (!digests.contains(place.image.number)) {
    LoadedImage image(place.image);
    std::vector<Digest> all;
    all.reserve(image.cubin.functions.size());
    for (const Function &function : image.cubin.functions)
      all.push_back({sha256(function.code), sha256(function.constants), function.parameters});
    digests[place.image.number] = std::move(all);
  }
  return digests[place.image.number][place.function];
}

const Code::Place &Code::onlyPlaceOf(const std::string &symbol, unsigned sm) {
  const std::vector<Place> &places = placesOf(symbol, sm);
  // Nothing says which the driver took.
  for (const Place &other : std::span(places).subspan(1))
    if (digestOf(other) != digestOf(places.front()))
      failAsUnknown("its fatbin has different kernels of this name");
  return places.front();
}

std::string Code::codeSha256(const std::string &symbol, unsigned sm) {
  return digestOf(onlyPlaceOf(symbol, sm)).codeSha256;
}

std::string Code::constantsSha256(const std::string &symbol, unsigned sm) {
  return digestOf(onlyPlaceOf(symbol, sm)).constantsSha256;
}

Selection Code::unpack(const std::string &symbol, unsigned sm) {
  const Place &place = onlyPlaceOf(symbol, sm);
  auto image = std::make_shared<const LoadedImage>(place.image);
  return {image, &image->cubin.functions[place.function]};
}

std::string Code::saveOnce(const std::string &symbol, unsigned sm,
                           const std::function<std::string(const Cubin &)> &save) {
  const Image &image = onlyPlaceOf(symbol, sm).image;
  std::lock_guard lock(mutex);
  std::string &hash = saved[image.number];
  if (hash.empty())
    hash = save(LoadedImage(image).cubin);
  return hash;
}
