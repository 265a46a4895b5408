// Between an ELF file's layout and the `sass.image` op that spells it out.
#pragma once

#include "dialects/sass/Sass.h"
#include "lifter/container/Layout.h"
#include "mlir/IR/BuiltinOps.h"

namespace resass::sass {

void appendImage(mlir::ModuleOp module, const elf::Layout &layout);

/// Throws InputError if a section's data is not hexadecimal.
elf::Layout readImage(ImageOp image);

} // namespace resass::sass
