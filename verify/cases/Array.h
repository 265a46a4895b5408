// Arrays of numbers in host memory, and NumPy's .npy files.
#pragma once

#include "support/Bytes.h"

#include <optional>
#include <vector>

namespace resass::cases {

enum class ElementType : uint8_t { I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };

unsigned elementBytes(ElementType type);
inline bool isFloat(ElementType type) { return type >= ElementType::F16; }
bool isSignedInteger(ElementType type);
/// As a case file spells it: "i8", "bf16".
std::string_view typeName(ElementType type);
std::optional<ElementType> typeNamed(std::string_view name);

/// The bits of the float of `type` that is nearest to `value`, ties to even.
uint64_t floatBits(ElementType type, double value);
double elementValue(ElementType type, uint64_t bits);
/// An integer in full, or a float with its bits: "0.5 (0x3800)".
std::string elementText(ElementType type, uint64_t bits);

/// In row-major order. No dimensions make one element.
using Shape = std::vector<uint64_t>;
using Contents = std::vector<uint8_t>;

inline constexpr uint64_t maxArrayBytes = 16ULL << 30;

/// Throws InputError beyond `maxArrayBytes`.
uint64_t arrayBytes(ElementType type, const Shape &shape);

/// Such as "4, 128".
std::string listText(const Shape &numbers);

struct Array {
  ElementType type = ElementType::U8;
  Shape shape;
  Contents contents;
};

/// Throws InputError. NumPy has no bf16: two opaque bytes (`V2`) are read as bf16, and bf16 is
/// written as its bits (`u2`).
Array fromNpy(Bytes file);
Contents toNpy(ElementType type, const Shape &shape, Bytes contents);

} // namespace resass::cases
