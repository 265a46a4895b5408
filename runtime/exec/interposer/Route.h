// A route sends calls of a framework's operator to another of its operators, whose kernel has a
// conversion. This is the interposer's side of python/resass/route.py, and no public interface.
#pragma once

#include "runtime/exec/interposer/Race.h"

namespace resass::exec {

/// A conversion on one model of GPU, against a framework's default.
struct Contest {
  Race *race = nullptr;
  ShapeKey seed;
};

/// What the calling thread's launches belong to.
class RoutedCall {
public:
  /// Null outside a probe and outside a call that has gone to its conversion.
  static RoutedCall *current();

  /// Takes the place of a probe's launch.
  void foresee(const Launch &launch, Handler &handler);

  /// A probe runs nothing, and only finds out what would run.
  bool isProbe = false;
  Prospect prospect;
  Race::Turn turn;

private:
  uint32_t mostSharedBytes = 0;
};

} // namespace resass::exec
