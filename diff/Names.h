// Symbols without the parts that depend on where and beside what a source file was compiled.
#pragma once

#include <string>
#include <string_view>

namespace resass::diff {

/// nvcc puts a hash of the file's path into the names of what is static or in an anonymous
/// namespace, and ptxas numbers its own symbols. This leaves both out.
std::string stableName(std::string_view symbol);

/// The compiler numbers its string literals, so only their contents tell them apart.
bool isLiteral(std::string_view symbol);

} // namespace resass::diff
