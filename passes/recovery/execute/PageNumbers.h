// A loop may divide a key's number by a parameter, and look up the quotient to find its page. A GPU
// divides in some twenty instructions, whose terms differ with each dividend. So those are replaced
// before anything runs.
#pragma once

#include "passes/recovery/execute/Program.h"

namespace resass::recovery {

/// Makes each division by the size of a page one statement, and marks the reads of its table. No
/// two statements may share a slot yet.
void findPageNumbers(Program &program, bool walksLists);

/// Sets `placesTile`, likewise.
void findBlockNumbers(Program &program);

/// Whether a loop has a statement with the first of those marks, or with the second.
bool dividesByPageSize(const Program &program);
bool looksUpBlocks(const Program &program);

} // namespace resass::recovery
