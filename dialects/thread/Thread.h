#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/thread/ThreadDialect.h.inc"
#include "dialects/thread/ThreadEnums.h.inc"

#define GET_OP_CLASSES
#include "dialects/thread/ThreadOps.h.inc"
