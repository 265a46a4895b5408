// A case is one launch with its data. The CPU and a GPU run the same file. See
// docs/reference/cases.md.
#pragma once

#include "lifter/container/Cubin.h"
#include "verify/cases/Array.h"

#include <variant>

namespace resass::cases {

inline constexpr unsigned formatVersion = 1;
/// What a buffer holds if its case says nothing. It makes a NaN in each float type.
inline constexpr uint8_t poisonByte = 0xff;

/// Contents that are computed, the same on every machine, so that large ones needn't be stored.
struct Generator {
  enum class Kind : uint8_t {
    Poison,
    /// Each element is `first`.
    Constant,
    /// Element i is `first + i * second`.
    Sequence,
    /// From `first` up to `second`, which integers don't reach.
    Uniform,
    /// With mean `first` and standard deviation `second`.
    Normal,
    /// The indices of the elements, shuffled.
    Permutation,
    /// Random bits.
    Bits
  };
  Kind kind = Kind::Poison;
  double first = 0, second = 0;
  uint64_t seed = 0;
};

/// Two elements agree if |a - b| <= absolute + relative * |a|, or if both are NaN. An element that
/// is still poison agrees only with poison.
struct Tolerance {
  double absolute = 0, relative = 0;
  /// Where a is not finite, b may be anything.
  bool isFiniteOnly = false;
};

struct Buffer {
  enum class Role : uint8_t {
    /// The kernel must leave it as it is.
    Input,
    Output,
    /// The kernel may leave anything in it.
    Scratch
  };

  /// Letters, digits and underscores.
  std::string name;
  ElementType type = ElementType::U8;
  Shape shape;
  /// What it holds before the launch.
  std::variant<Generator, Contents> initial;
  Role role = Role::Input;
  /// Of an output. Without one, results must have the same bits.
  std::optional<Tolerance> tolerance;
  /// Of an output: what it should hold after the launch.
  std::optional<Contents> expected;
  /// If not empty, the buffer is this `__device__` or `__constant__` variable of the kernel's
  /// image.
  std::string variable;

  uint64_t bytes() const { return arrayBytes(type, shape); }
  Contents initialContents() const;
};

struct Scalar {
  ElementType type = ElementType::I32;
  uint64_t bits = 0;
};

struct Pointer {
  /// An index into the case's buffers. Without one the pointer is null.
  std::optional<size_t> buffer;
  int64_t byteOffset = 0;
};

struct Parameter {
  std::variant<Scalar, Pointer, Contents> value;
  /// Without one, it follows the value before it, aligned to its size. Raw bytes aren't aligned.
  std::optional<uint32_t> offset;
  /// For the reader.
  std::string name;
};

struct Case {
  /// The stem of its file.
  std::string name;
  /// For the reader: what the case is meant to exercise.
  std::string note;
  /// The kernel's symbol or a unique part of it. It may be empty.
  std::string kernel;
  std::array<uint32_t, 3> grid{1, 1, 1}, block{1, 1, 1};
  uint32_t dynamicSharedBytes = 0;
  std::vector<Parameter> parameters;
  std::vector<Buffer> buffers;
};

/// Reads a case and the .npy files that it names. Throws InputError.
Case readCase(const std::string &path);

/// `path` itself, or the .json files of the folder `path` in order of name. Throws InputError if
/// there is none.
std::vector<std::string> casePaths(const std::string &path);

/// Writes NAME.json for each case into `folder`, which is made if needed, with stored contents in
/// NAME.BUFFER.npy and NAME.BUFFER.expected.npy. All files appear or none. Throws InputError.
void writeCases(const std::string &folder, std::span<const Case> cases);

/// The parameter bytes for `kernel`, given one address for each buffer. Bytes that the case doesn't
/// set are zero. Throws InputError if the values overlap or don't fit the kernel's parameters.
Contents packParameters(const Case &launch, const Function &kernel,
                        std::span<const uint64_t> addresses);

} // namespace resass::cases
