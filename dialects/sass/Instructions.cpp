// The generated instruction ops. They have a file of their own because they are slow to compile.

#include "dialects/sass/Sass.h"
#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "dialects/sass/Instructions.h.inc"
#define GET_OP_CLASSES
#include "dialects/sass/Instructions.cpp.inc"

void resass::sass::SassDialect::registerInstructions() {
  addOperations<
#define GET_OP_LIST
#include "dialects/sass/Instructions.cpp.inc"
      >();
}
