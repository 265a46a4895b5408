#include "dialects/sass/Text.h"

#include "dialects/sass/Sass.h"
#include "dialects/support/Witness.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace resass;

std::string sass::printModule(ModuleOp module) {
  runOrThrow(module.getContext(), [&] { return verify(module); });
  std::string text;
  llvm::raw_string_ostream out(text);
  out.SetBuffered();
  // A local scope saves the printer a first pass in search of aliases.
  module->print(out, OpPrintingFlags().assumeVerified().useLocalScope());
  (out << '\n').flush();
  return text;
}

static std::string describeDiagnostic(const Diagnostic &diagnostic) {
  auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  return (place ? "line " + std::to_string(place.getLine()) + ": " : "") + diagnostic.str();
}

/// MLIR's parser recurses, so nesting without bound could overflow the stack.
static void checkNesting(std::string_view text) {
  constexpr int deepest = 256;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char letter = text[i];
    if (letter == '"' || (letter == '/' && text.substr(i).starts_with("//"))) {
      char closer = letter == '"' ? '"' : '\r';
      for (++i; i < text.size() && text[i] != '\n' && text[i] != closer; ++i)
        i += letter == '"' && text[i] == '\\';
    } else if (letter == '(' || letter == '[' || letter == '{' || letter == '<') {
      if (++depth > deepest)
        throw InputError("brackets are nested more than 256 deep");
    } else if (letter == ')' || letter == ']' || letter == '}' ||
               (letter == '>' && i && text[i - 1] != '-')) {
      depth -= depth > 0;
    }
  }
}

std::string sass::plainText(Bytes file) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  std::string_view saved = asText(file);
  std::string text;
  // Windows PowerShell writes UTF-16 when output is redirected.
  if (!llvm::hasUTF16ByteOrderMark({saved.data(), saved.size()}))
    text = saved.substr(saved.starts_with(mark) ? mark.size() : 0);
  else if (!llvm::convertUTF16ToUTF8String(ArrayRef(saved.data(), saved.size()), text))
    throw InputError("it begins as UTF-16 text, and is damaged");
  return text;
}

OwningOpRef<ModuleOp> sass::parseModule(MLIRContext *context, Bytes file) {
  std::string text = plainText(file);
  if (text.find('\0') != std::string::npos)
    throw InputError("not a text file; `resass lift` writes what `assemble` reads");
  checkNesting(text);
  context->loadDialect<SassDialect>();
  context->printOpOnDiagnostic(false);
  std::string message;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (!message.empty())
      return;
    message = describeDiagnostic(diagnostic);
    for (const Diagnostic &note : diagnostic.getNotes())
      message += "\n  " + describeDiagnostic(note);
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, context);
  if (!module)
    throw InputError(message);
  return module;
}
