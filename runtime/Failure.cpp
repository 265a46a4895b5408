#include "runtime/Failure.h"

#include <array>
#include <cstdarg>
#include <cstdio>

namespace resass::runtime {
namespace {

thread_local std::array<char, 2048> lastMessage;
thread_local std::array<char, 128> lastGuard;

} // namespace

ResassStatus fail(ResassStatus status, const char *format, ...) {
  lastGuard[0] = '\0';
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(lastMessage.data(), lastMessage.size(), format, arguments);
  va_end(arguments);
  return status;
}

ResassStatus refuse(const char *guard, const char *format, ...) {
  std::snprintf(lastGuard.data(), lastGuard.size(), "%s", guard);
  int used = std::snprintf(lastMessage.data(), lastMessage.size(),
                           "guard '%s' does not hold: ", lastGuard.data());
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(&lastMessage[used], lastMessage.size() - used, format, arguments);
  va_end(arguments);
  return RESASS_REFUSED;
}

} // namespace resass::runtime

const char *resass_last_error() { return resass::runtime::lastMessage.data(); }

const char *resass_failed_guard() { return resass::runtime::lastGuard.data(); }
