#pragma once

namespace resass::exec {

/// Whether the program has PyTorch, and `torch.use_deterministic_algorithms` is on. Also true if
/// its PyTorch can't be asked.
bool programWantsDeterminism();

} // namespace resass::exec
