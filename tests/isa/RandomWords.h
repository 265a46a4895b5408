// Words drawn from the description's forms, for tests.
#pragma once

#include "lifter/isa/Form.h"

#include <algorithm>
#include <random>

namespace resass::isa {

/// Favors the values that change an instruction's spelling: zero, all ones and powers of two.
inline uint64_t randomValue(const Field &field, std::mt19937_64 &random) {
  if (field.choices) {
    uint64_t value = random() % field.choices->size();
    return (*field.choices)[value].isValid ? value : randomValue(field, random);
  }
  if (field.role == Field::Role::Hidden)
    return field.usual;
  switch (field.bits.width() > 1 ? random() % 6 : 5) {
  case 0:
    return 0;
  case 1:
    return field.bits.largest();
  case 2:
    return uint64_t{1} << random() % field.bits.width();
  default:
    return random();
  }
}

/// At least `perForm` words of each form, and more where an operation has few forms. A few don't
/// decode, because they have RZ where the form needs a real register.
inline std::vector<Word> randomWords(Arch arch, uint64_t seed, size_t perForm) {
  std::mt19937_64 random(seed);
  const Word control = bits::stall.place(1) | bits::yield.place(1) |
                       bits::writeBarrier.place(Control::noBarrier) |
                       bits::readBarrier.place(Control::noBarrier);
  std::vector<Word> words;
  for (unsigned operation = 0; operation <= bits::operation.largest(); ++operation) {
    std::span<const Form> forms = formsOf(arch, operation);
    for (const Form &form : forms) {
      for (size_t i = 0; i < std::max(perForm, 8 * perForm / forms.size()); ++i) {
        Word word = bits::guard.place(random()) | bits::guardInverted.place(random()) | control;
        for (const Field &field : form.fields)
          field.bits.set(word, randomValue(field, random));
        words.push_back((word & ~form.mask) | form.pattern);
      }
    }
  }
  return words;
}

} // namespace resass::isa
