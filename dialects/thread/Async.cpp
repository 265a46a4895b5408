#include "dialects/thread/Async.h"

#include "mlir/IR/Builders.h"

#include "dialects/thread/AsyncEnums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/thread/AsyncOps.cpp.inc"

void resass::thread::ThreadDialect::registerAsyncOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/thread/AsyncOps.cpp.inc"
      >();
}
