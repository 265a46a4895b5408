// PTX as far as a comparison needs it: words, statements, and which declaration has which name.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace resass::diff {

/// The words of an instruction, a directive, a function's head or a label, or one brace of a scope.
using PtxStatement = std::vector<std::string_view>;

/// Gives the statements of `text` one by one. It leaves out comments and line numbers.
class PtxReader {
public:
  explicit PtxReader(std::string_view text) : rest(text) {}

  /// Returns false at the end.
  bool read(PtxStatement &statement);

private:
  std::string_view nextWord();
  std::string_view restOfLine();

  std::string_view rest;
};

/// The name that a variable's declaration or a function's head introduces, or nothing.
std::string_view declaredName(const PtxStatement &statement);
/// From its first word to its last, as the text has it.
std::string_view textOf(const PtxStatement &statement);

/// A function with its body, a variable, or anything else at the top of a module.
struct PtxDeclaration {
  std::string_view name, text;
  bool isKernel = false;
};

struct PtxModule {
  explicit PtxModule(std::string given);
  PtxModule(const PtxModule &) = delete;

  std::string text;
  /// Such as `90a`.
  std::string_view target;
  /// The directives that have no name, and so hold for every function.
  std::vector<std::string_view> preamble;
  std::vector<PtxDeclaration> declarations;
  /// The declarations by name. A function's definition stands for its prototype.
  std::map<std::string_view, uint32_t> byName;
  /// The declarations of the kernels, and of the functions that other modules can call.
  std::vector<uint32_t> functions;
};

} // namespace resass::diff
