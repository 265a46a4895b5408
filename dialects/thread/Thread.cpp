#include "dialects/thread/Thread.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

static ParseResult parseRealType(OpAsmParser &parser, Type &type) {
  type = parser.getBuilder().getF32Type();
  return succeeded(parser.parseOptionalColon()) ? parser.parseType(type) : success();
}

static void printRealType(OpAsmPrinter &printer, Operation *, Type type) {
  if (!type.isF32())
    printer << " : " << type;
}

static ParseResult parseIntegerAndReal(OpAsmParser &parser, Type &integer, Type &real) {
  integer = parser.getBuilder().getI32Type();
  real = parser.getBuilder().getF32Type();
  return failure(succeeded(parser.parseOptionalColon()) &&
                 (parser.parseType(integer) || parser.parseComma() || parser.parseType(real)));
}

static void printIntegerAndReal(OpAsmPrinter &printer, Operation *, Type integer, Type real) {
  if (!integer.isInteger(32) || !real.isF32())
    printer << " : " << integer << ", " << real;
}

#include "dialects/thread/ThreadDialect.cpp.inc"
#include "dialects/thread/ThreadEnums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/thread/ThreadOps.cpp.inc"

void resass::thread::ThreadDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/thread/ThreadOps.cpp.inc"
      >();
  registerMachineOps();
  registerAsyncOps();
}
