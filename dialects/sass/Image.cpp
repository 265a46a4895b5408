#include "dialects/sass/Image.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

static std::vector<uint8_t> bytesFromHex(StringRef digits) {
  std::string bytes;
  if (digits.size() % 2 || !llvm::tryGetFromHex(digits, bytes))
    throw InputError("the data in sass.image must be pairs of hexadecimal digits");
  return {bytes.begin(), bytes.end()};
}

void sass::appendImage(ModuleOp module, const elf::Layout &layout) {
  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  Location location = builder.getUnknownLoc();
  const elf::Header &header = layout.header;
  auto image = builder.create<ImageOp>(location, formatVersion, header.osAbi, header.abiVersion,
                                       header.type, header.version, header.flags, header.entry,
                                       header.sectionsOffset, header.namesSection,
                                       header.segmentsOffset, header.segmentSize, layout.size);
  builder.createBlock(&image.getBodyRegion());
  for (const elf::Layout::Section &section : layout.sections)
    builder.create<SectionOp>(
        location, section.title, section.name, section.type, section.flags, section.address,
        section.offset, section.size, section.link, section.info, section.alignment,
        section.entrySize,
        section.contents.empty() ? nullptr : builder.getStringAttr(llvm::toHex(section.contents)));
  for (const elf::Segment &segment : layout.segments)
    builder.create<SegmentOp>(location, segment.type, segment.flags, segment.offset,
                              segment.virtualAddress, segment.physicalAddress, segment.fileSize,
                              segment.memorySize, segment.alignment);
  for (const elf::Layout::Filler &filler : layout.fillers)
    builder.create<FillerOp>(location, filler.offset, llvm::toHex(filler.contents));
}

elf::Layout sass::readImage(ImageOp image) {
  elf::Layout layout;
  elf::Header &header = layout.header;
  header.osAbi = image.getOsAbi();
  header.abiVersion = image.getAbiVersion();
  header.type = image.getType();
  header.version = image.getElfVersion();
  header.flags = image.getFlags();
  header.entry = image.getEntry();
  header.sectionsOffset = image.getSectionsOffset();
  header.namesSection = image.getNamesSection();
  header.segmentsOffset = image.getSegmentsOffset();
  header.segmentSize = image.getSegmentSize();
  layout.size = image.getSize();
  for (SectionOp op : image.getOps<SectionOp>())
    layout.sections.push_back(
        {{op.getNameOffset(), op.getType(), op.getFlags(), op.getAddress(), op.getOffset(),
          op.getSize(), op.getLink(), op.getInfo(), op.getAlignment(), op.getEntrySize()},
         op.getTitle().str(),
         bytesFromHex(op.getData().value_or(""))});
  for (SegmentOp op : image.getOps<SegmentOp>())
    layout.segments.push_back({op.getType(), op.getFlags(), op.getOffset(), op.getVirtualAddress(),
                               op.getPhysicalAddress(), op.getFileSize(), op.getMemorySize(),
                               op.getAlignment()});
  for (FillerOp op : image.getOps<FillerOp>())
    layout.fillers.push_back({op.getOffset(), bytesFromHex(op.getData())});
  return layout;
}
