#include "dialects/thread/Machine.h"

#include "mlir/IR/Builders.h"

#include "dialects/thread/MachineEnums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/thread/MachineOps.cpp.inc"

void resass::thread::ThreadDialect::registerMachineOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/thread/MachineOps.cpp.inc"
      >();
}
