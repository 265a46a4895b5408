// What resass-exec prints to standard error when the program has ended.
#pragma once

#include "runtime/exec/Recording.h"

namespace resass::exec {

void reportRecording(const Recording &run, const std::string &folder);
void reportUse(const std::map<Label, Counts> &launches);

} // namespace resass::exec
