#include "tools/resass-exec/Usage.h"

#include "runtime/exec/Names.h"

#include <cxxabi.h>
#include <memory>

using namespace resass;
using namespace resass::exec;

void Usage::add(const Label &label, const Counts &counts) {
  add({counts.launches,
       counts.nodes,
       counts.seconds(),
       {label.symbol},
       label.outcome == Outcome::Wanted});
}

void Usage::add(const Usage &other) {
  launches += other.launches;
  nodes += other.nodes;
  seconds += other.seconds;
  isWanted |= other.isWanted;
  symbols.insert(other.symbols.begin(), other.symbols.end());
}

bool Usage::tookTimeOf(const Usage &all) const {
  return nodes || isWanted || seconds >= std::max(0.01, all.seconds / 100);
}

std::map<std::string, std::string> exec::namesForReport(const std::set<std::string> &symbols) {
  return shortNames(symbols, [](std::string_view view) {
    std::string symbol(view);
    std::unique_ptr<char, void (*)(void *)> demangled(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                                 : nullptr,
        std::free);
    return demangled ? demangled.get() : symbol;
  });
}

std::string exec::counted(uint64_t count, const char *one, const char *many) {
  return std::to_string(count) + " " + (count == 1 ? one : many);
}
