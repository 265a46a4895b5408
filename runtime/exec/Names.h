// Kernels' names run to thousands of characters, and those of one template differ deep inside.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

namespace resass::exec {

/// A short name for each symbol. Where two would be alike, they get the words in which they differ.
std::map<std::string, std::string>
shortNames(const std::set<std::string> &symbols,
           const std::function<std::string(std::string_view)> &demangle);

} // namespace resass::exec
