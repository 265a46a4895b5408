#pragma once

#include "support/JsonField.h"
#include "verify/cases/Case.h"

namespace resass::cases {

/// An item of a case's `parameters`, whose pointers name `buffers`. Throws InputError.
Parameter readParameter(const json::Field &field, const std::vector<Buffer> &buffers);

} // namespace resass::cases
