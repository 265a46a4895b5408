#include "port/Modules.h"

#include "lifter/container/Library.h"
#include "port/Rewrite.h"

#include <map>

using namespace resass;
using namespace resass::port;

static bool holdsNothing(const Cubin &cubin) {
  return cubin.functions.empty() &&
         std::ranges::none_of(cubin.elf.sections, [](const elf::Section &section) {
           return section.size && (section.title.starts_with(".nv.global") ||
                                   section.title.starts_with(".nv.constant"));
         });
}

static void inspect(Module &module) try {
  auto cubin = std::ranges::find(module.entries, CodeKind::Cubin,
                                 [](const Module::Entry &entry) { return entry.image.kind; });
  if (cubin == module.entries.end())
    return;
  LoadedImage loaded(cubin->image);
  if (!module.isFatbin) {
    cubin->image.sm = loaded.cubin.architecture.sm;
    cubin->image.suffix = loaded.cubin.architecture.specific ? 'a' : '\0';
  }
  // Code can be under `#if __CUDA_ARCH__`, so all must agree that there is none.
  module.isEmpty =
      holdsNothing(loaded.cubin) &&
      std::all_of(cubin + 1, module.entries.end(), [](const Module::Entry &other) {
        return other.image.kind != CodeKind::Cubin || holdsNothing(LoadedImage(other.image).cubin);
      });
} catch (const Decline &) {
  // A fatbin says what its cubins are for, even if their ABI is unknown.
  if (!module.isFatbin)
    throw;
}

static void followWrappers(const elf::File &file, std::vector<Module> &modules) {
  std::map<uint64_t, bool> isLinked;
  std::vector<Wrapper> wrappers = readWrappers(file);
  for (const char *title : {".nv_fatbin", "__nv_relfatbin"})
    if (const elf::Section *section = file.find(title))
      for (const Wrapper &wrapper : wrappers)
        if (uint64_t inside = wrapper.address - section->address; inside < section->size)
          isLinked[section->offset + inside] = wrapper.isLinked;
  for (Module &module : modules) {
    if (auto found = isLinked.find(module.range.offset); found != isLinked.end())
      module.isLinked = found->second;
    else
      module.isUnregistered = !module.isFixed;
  }
}

Modules::Modules(Bytes file) {
  MemorySource source(file);
  for (const ImagePlace &place : locateEntries({&source, 0, file.size()})) {
    auto &list = place.origin == ImagePlace::Origin::LinkerInput ? linkerInputs : all;
    if (list.empty() || list.back().range.offset != place.module.offset)
      list.push_back({.range = {place.module.offset, place.module.size},
                      .isFatbin = place.module.offset != place.stored.offset,
                      .isFixed = place.origin == ImagePlace::Origin::Array});
    Image image = place.image;
    image.stored = file.subspan(place.stored.offset, place.stored.size);
    list.back().entries.push_back({image, {place.entry.offset, place.entry.size}});
  }
  if (all.empty())
    throw InputError("the file holds no CUDA code");
  std::ranges::sort(all, {}, &Module::range);
  std::ranges::for_each(all, inspect);
  if (elf::hasMagic(file))
    if (elf::File host(file); host.header.machine != elf::cudaMachine && !isRelocatable(host))
      followWrappers(host, all);
}

static bool hasCodeFor(const Module &module, CodeKind kind, unsigned sm) {
  return std::ranges::any_of(module.entries, [&](const Module::Entry &entry) {
    return entry.image.kind == kind && entry.image.runsOn(sm);
  });
}

Support Modules::supportOf(const Module &module, unsigned sm) const {
  if (hasCodeFor(module, CodeKind::Cubin, sm))
    return Support::Native;
  auto hasPtx = [&](const Module &holder) { return hasCodeFor(holder, CodeKind::Ptx, sm); };
  bool relinks =
      module.isLinked && !linkerInputs.empty() && std::ranges::all_of(linkerInputs, hasPtx);
  return hasPtx(module) || relinks ? Support::Ptx : Support::Missing;
}
