// The CUDA code of a folder or a package, for the commands that only read.
#pragma once

#include "port/Splices.h"

namespace resass::port {

/// Whether `file` is a zip file, as wheels and conda packages are, or a tar file.
bool isPackage(Bytes file);

/// Whether `file` is a cubin, a fatbin, or a host file with one.
bool holdsCode(Bytes file);

/// Each of these returns an `ar` archive of the files that hold code. A package in a package is
/// read too, and links aren't followed. They throw InputError.
Blob gatherPackage(Bytes file);
Blob gatherFolder(const std::string &path);

} // namespace resass::port
