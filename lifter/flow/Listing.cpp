#include "lifter/flow/Listing.h"

#include "lifter/flow/Code.h"
#include "lifter/isa/Text.h"

#include <algorithm>
#include <set>

using namespace resass;
using namespace resass::flow;

static constexpr std::string_view functionHead = "// sm_";

bool flow::isListing(std::string_view text) { return text.starts_with(functionHead); }

namespace {
class ListingReader {
public:
  explicit ListingReader(const Cubin &cubin)
      : cubin(cubin), arch(archOf(cubin.architecture)),
        result{{cubin.bytes().begin(), cubin.bytes().end()}} {}

  void readLine(std::string_view line) {
    if (line.starts_with(functionHead))
      return beginFunction(line.substr(3));
    line = isa::trim(line.substr(0, line.find("//")));
    if (line.empty())
      return;
    uint32_t address = 0;
    const char *end = line.data() + line.size();
    auto digits = std::from_chars(line.data() + std::min<size_t>(2, line.size()), end, address, 16);
    std::string_view rest(digits.ptr, end);
    if (!function || !line.starts_with("/*") || !rest.starts_with("*/") || address != next ||
        address >= function->code.size())
      failAsMoved();
    readInstruction(isa::trim(rest.substr(2)));
    next += instructionBytes;
  }

  void endFunction() const {
    if (function && next != function->code.size())
      failAsMoved();
  }

  Patched take() { return std::move(result); }

private:
  [[noreturn]] static void failAsMoved() {
    throw InputError("a listing needs one line for each of the original's addresses, in order. To "
                     "delete an instruction write NOP, and to add one use `resass lift`");
  }

  void beginFunction(std::string_view head) {
    endFunction();
    auto [architecture, name] = isa::cut(head, ' ');
    auto found = std::ranges::find(cubin.functions, name, &Function::name);
    if (architecture != cubin.architecture.name() || found == cubin.functions.end())
      throw InputError("the original has no function " + std::string(head));
    function = &*found;
    if (!seen.insert(function).second)
      throw InputError("this function is given twice");
    next = 0;
  }

  void readInstruction(std::string_view text) {
    isa::Word old = wordAt(*function, next), word = old;
    std::optional<isa::Instruction> decoded = isa::decode(arch, old, next);
    isa::Instruction before = decoded.value_or(isa::Instruction{.address = next});
    if (text.starts_with('[')) {
      size_t end = std::min(text.find(']'), text.size() - 1) + 1;
      before.control = isa::parseControl(text.substr(0, end));
      text = isa::trim(text.substr(end));
    }
    // Some bits aren't in the text, so a line that is as it was keeps them.
    if (text != instructionText(arch, *function, next))
      word = isa::assemble(arch, text, before);
    else if (decoded && before.control != decoded->control)
      word = isa::encode(arch, before);
    if (word == old)
      return;
    store(result.cubin, function->code.data() - cubin.bytes().data() + next, word,
          "an instruction");
    if (result.sections.empty() || result.sections.back() != function->section)
      result.sections.push_back(function->section);
  }

  const Cubin &cubin;
  isa::Arch arch;
  Patched result;
  const Function *function = nullptr;
  std::set<const Function *> seen;
  uint32_t next = 0;
};
} // namespace

Patched flow::applyListing(const Cubin &original, std::string_view listing) {
  ListingReader reader(original);
  for (size_t number = 1; !listing.empty(); ++number) {
    std::string line(isa::cut(listing, '\n').first);
    listing = isa::cut(listing, '\n').second;
    std::ranges::replace_if(
        line, [](char letter) { return letter == '\t' || letter == '\r'; }, ' ');
    naming("line " + std::to_string(number), [&] { reader.readLine(isa::trim(line)); });
  }
  reader.endFunction();
  return reader.take();
}
