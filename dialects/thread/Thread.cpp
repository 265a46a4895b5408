#include "dialects/thread/Thread.h"

#include "mlir/IR/Builders.h"

#include "dialects/thread/ThreadDialect.cpp.inc"
#include "dialects/thread/ThreadEnums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/thread/ThreadOps.cpp.inc"

void resass::thread::ThreadDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/thread/ThreadOps.cpp.inc"
      >();
}
