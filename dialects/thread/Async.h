// The thread dialect's ops for Hopper's asynchronous units.
#pragma once

#include "dialects/thread/Thread.h"

#include "dialects/thread/AsyncEnums.h.inc"

#define GET_OP_CLASSES
#include "dialects/thread/AsyncOps.h.inc"
