// Runs the program so that resass-exec is as good as absent from between it and its caller.
#pragma once

namespace resass::exec {

/// Runs `command`, passes signals on, and returns its wait status. Throws InputError if it can't be
/// started.
int runChild(char **command);

/// Dies of the signal that the child died of, or else returns its exit code.
int endLike(int status);

} // namespace resass::exec
