#include "tools/resass-exec/Advice.h"

#include "runtime/exec/Reasons.h"

#include <algorithm>

using namespace resass;
using namespace resass::exec;

static bool wasDeclinedAs(const Label &label, std::initializer_list<const char *> causes) {
  return std::ranges::any_of(causes, [&](const char *cause) {
    return label.reason.starts_with(std::string(reasons::declined) + cause + "]");
  });
}

bool exec::seemsToBeAttention(const Label &label) {
  std::string name = label.symbol;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  auto isInName = [&](const char *word) { return name.find(word) != name.npos; };
  return wasDeclinedAs(label, {"backward-pass", "paged-kv", "split-kv"}) ||
         std::ranges::any_of(std::array{"attention", "attn", "flash", "fmha", "sdpa"}, isInName);
}

std::string exec::adviseOn(const Label &label) {
  auto is = [&](std::string_view reason) { return label.reason.starts_with(reason); };
  if (is(reasons::closed) && seemsToBeAttention(label))
    return "Only PyTorch's scaled_dot_product_attention is routed to conversions, and not under "
           "--use, --no-route or python -I.";
  if (is(reasons::notReady) || is(reasons::deterministic))
    return "Its conversion is in the cache now, and the next run starts with it.";
  if (is(reasons::unfinished))
    return "Let a run end by itself with exit code 0, and without --no-wait.";
  if (wasDeclinedAs(label, {"dropout"}))
    return "Without dropout, as in a model's eval(), the library launches another kernel.";
  if (is(reasons::declined) && !wasDeclinedAs(label, {"not-attention"}))
    return "After resass-exec --record DIR, resass explain DIR shows where it is declined.";
  if (is(reasons::guard))
    return "Change the launch so that the guard holds.";
  if (is(reasons::noConversion) && seemsToBeAttention(label))
    return "Record this run, and convert the recording.";
  if (is(reasons::noMachineCode))
    return "Build it for sm_90.";
  return "";
}
