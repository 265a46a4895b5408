// What the host's guard against overlaps can't see of a program.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::schedule {

/// Whether the program reads words for single rows or keys, and not only for whole planes.
bool readsTables(tile::KernelOp kernel);

/// Whether the math warps wait for each other before they store, so that what their steps read from
/// tables needs no test.
bool meetsAfterSteps(tile::KernelOp kernel);

/// Whether the keys of a run of rows lie between the first row's first and the last row's last.
bool isRising(tile::WindowOp window);

/// Whether the grid's corners show the host all that a launch touches, if it reads no word from
/// memory. See lowering/launch/Regions.h.
bool isSeenFromCorners(tile::KernelOp kernel);

/// Whether each tile holds whole blocks of the original, and has read all that they do once it
/// stores. No overlap matters then.
bool readsBeforeItStores(tile::KernelOp kernel);

} // namespace resass::schedule
