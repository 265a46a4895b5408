// Follows witnesses through LLVM and ptxas, down to the converted kernel's instructions.
#pragma once

#include "lifter/container/Cubin.h"
#include "lowering/Compile.h"

#include <future>

namespace resass::lowering {

/// Each set of witnesses becomes a line number. Line information would put the whole PTX into the
/// cubin, so it goes to a second run of ptxas beside the real one, whose output is only read.
class OriginTracer {
public:
  /// Replaces the locations in `module`, which is in the LLVM dialect, by line numbers.
  explicit OriginTracer(mlir::ModuleOp module);

  /// Starts assembling the module's PTX, and returns that PTX without its line information.
  std::string start(const std::string &ptxas, std::string ptx);

  /// `cubin` is what the returned PTX gave. A function is left out if its code there differs.
  std::vector<Origin> finish(const std::vector<uint8_t> &cubin);

private:
  /// For each shape of product, the lines of a function's products in order.
  using ProductLines = std::map<std::string, std::vector<uint32_t>>;

  static void placeProducts(const Cubin &cubin, const Function &function, ProductLines known,
                            std::vector<uint32_t> &lines);

  std::vector<Origin> origins;
  std::map<std::string, ProductLines> products;
  std::future<std::vector<uint8_t>> traced;
};

} // namespace resass::lowering
