// The guard that refused a kernel's last launch will likely refuse the next. Asking it alone is
// much cheaper than asking the runtime, which evaluates the whole sidecar.
#pragma once

#include "runtime/sidecar/Sidecar.h"

#include <atomic>

namespace resass::exec {

class Suspect {
public:
  explicit Suspect(const sidecar::Sidecar &sidecar);

  /// The runtime's words for the refusal, or null if the launch may pass.
  const std::string *refuses(const sidecar::LaunchInputs &launch) const;
  /// Takes the runtime's message. Any other than a guard's clears the suspicion.
  void note(std::string_view refusal);

private:
  struct LoneGuard {
    std::string refusal;
    sidecar::ExprPool exprs;
    sidecar::Expr condition;
  };

  std::vector<LoneGuard> guards;
  std::atomic<const LoneGuard *> last = nullptr;
};

} // namespace resass::exec
