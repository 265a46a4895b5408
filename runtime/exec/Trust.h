// A conversion is code that the program will run, so no other user may be able to change it.
#pragma once

#include <cstdint>
#include <string>

namespace resass::exec {

/// Throws InputError unless `path` is a folder that only this user and root can write to.
void checkTrustedFolder(const std::string &path);

/// Makes the folder and its parents, as far as they are missing, and checks it. Throws InputError.
void createTrustedFolder(const std::string &path);

/// Reads a regular file, with the same condition. Throws InputError.
std::string readTrustedFile(const std::string &path, int64_t largest = 256 << 20);

} // namespace resass::exec
