// The functions of one side of a comparison, which may be far larger than memory.
#pragma once

#include "diff/ImageData.h"
#include "diff/PtxModule.h"
#include "lifter/container/Library.h"

#include <list>

namespace resass::diff {

/// Where a function is: in an image, or in a module of PTX.
struct Entry {
  std::string name;
  /// `sm_90a`, or `compute_90a` for PTX.
  std::string target;
  Architecture architecture;
  bool isPtx = false, isKernel = false;
  /// The caller's number for the file, where a build has several.
  unsigned file = 0;
  /// The number of the image among the file's images, or of the module among its modules.
  unsigned image = 0;
  /// Its place in `Cubin::functions` or `PtxModule::functions`.
  uint32_t index = 0;
};

/// A function that is in memory, for as long as this is kept. It has machine code or PTX.
struct Code {
  Code() = default;
  explicit Code(Selection selection, std::shared_ptr<const ImageData> data = {});
  Code(std::shared_ptr<const PtxModule> module, const Entry &entry)
      : entry(entry), module(std::move(module)) {}

  explicit operator bool() const { return selection.function || module; }

  Entry entry;
  Selection selection;
  std::shared_ptr<const ImageData> data;
  std::shared_ptr<const PtxModule> module;
};

class Build {
public:
  virtual ~Build() = default;

  /// Lists the functions of an image, of which only the tables are read.
  void addImage(const LoadedImage &outline, unsigned file = 0);
  /// Lists the kernels and visible functions of a module of PTX.
  void addPtx(std::string text, unsigned number, unsigned file = 0);

  /// The last few images stay in memory.
  Code load(const Entry &entry);

  std::vector<Entry> entries;

protected:
  virtual std::shared_ptr<const LoadedImage> readImage(unsigned file, unsigned number) = 0;
  virtual std::string readPtx(unsigned file, unsigned number) = 0;

private:
  /// A function of each, the latest first.
  std::list<Code> loaded;
};

} // namespace resass::diff
