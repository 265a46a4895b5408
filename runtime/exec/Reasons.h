// The reasons for running an original that the report has advice for. Each begins a label's reason.
#pragma once

#include <string>

namespace resass::exec::reasons {

inline constexpr std::string_view closed = "it belongs to the closed library ";
inline constexpr std::string_view deterministic = "PyTorch's deterministic mode is on";
inline constexpr std::string_view guard = "guard ";
inline constexpr std::string_view noConversion = "no conversion";
inline constexpr std::string_view noMachineCode = "it comes without machine code for ";
inline constexpr std::string_view declined = "declined [";
inline constexpr std::string_view notReady = "its conversion wasn't ready";
inline constexpr std::string_view racing = "it was timed against its conversion";
inline constexpr std::string_view slower = "its conversion is no faster on this shape";
inline constexpr std::string_view likelySlower =
    "its conversion seems no faster, by the times so far";
inline constexpr std::string_view unfinished = "the run ended before its conversion";

} // namespace resass::exec::reasons
