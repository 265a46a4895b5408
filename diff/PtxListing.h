// A function of PTX with all that it refers to, in a form that unrelated code leaves alone.
#pragma once

#include "diff/Hash.h"
#include "diff/Pairing.h"
#include "diff/PtxModule.h"

namespace resass::diff {

struct PtxWord {
  std::string_view text;
  /// Of the text, or only of its kind if the compiler chose it.
  Hash shape;
  /// If it is declared, its number among the listing's names.
  uint32_t name = none;
  /// It names one register throughout its function.
  bool isRegister = false;
};

struct PtxLine {
  std::vector<PtxWord> words;
  /// Of the shapes of its words.
  Hash shape = 0;

  /// On one line, without comments.
  std::string text() const;
};

/// It refers to `module`.
struct PtxListing {
  /// `function` is a place in `module.functions`.
  PtxListing(const PtxModule &module, uint32_t function);

  /// Equal for listings that differ only in the compiler's names.
  Hash digest() const;

  /// The module's directives, the function, and then each declaration that they lead to.
  std::vector<PtxLine> lines;
  uint32_t nameCount = 0;
  /// Of the directives that only limit ptxas's use of registers. They have no lines.
  Hash limits = 0;
};

} // namespace resass::diff
