#include "tools/resass/Summary.h"

#include "port/Wheel.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

using namespace resass;

namespace {
struct GpuRow {
  unsigned sm;
  const char *examples = "";
  uint64_t native = 0, ptx = 0, missing = 0;

  void count(port::Support support) {
    ++(support == port::Support::Native ? native : support == port::Support::Ptx ? ptx : missing);
  }

  const char *verdict() const {
    if (missing)
      return native || ptx ? "in part" : "no";
    return ptx ? "through PTX" : "natively";
  }
};
} // namespace

static std::vector<GpuRow> gpusToShow(std::optional<Architecture> only) {
  std::vector<GpuRow> rows = {
      {50, "GTX 750 Ti"},  {52, "GTX 980, M40"},    {60, "P100"},       {61, "GTX 1080, P40"},
      {70, "V100"},        {75, "T4, RTX 20"},      {80, "A100, A30"},  {86, "A10, RTX 30"},
      {87, "Jetson Orin"}, {89, "L4, L40, RTX 40"}, {90, "H100, H200"}, {100, "B200"},
      {103, "B300"},       {110, "Jetson Thor"},    {120, "RTX 50"},    {121, "DGX Spark"}};
  if (!only)
    return rows;
  auto known = std::ranges::find(rows, only->sm, &GpuRow::sm);
  return {known == rows.end() ? GpuRow{only->sm} : *known};
}

void cli::printSummary(Bytes file, std::optional<Architecture> only, bool asJson,
                       llvm::raw_ostream &out) {
  constexpr int summaryFormatVersion = 1;
  std::vector<GpuRow> rows = gpusToShow(only);
  port::visitCode(file, [&](const std::string &, Bytes, const port::Modules &modules) {
    bool allAreEmpty = std::ranges::all_of(modules.all, &port::Module::isEmpty);
    for (GpuRow &row : rows)
      for (const port::Module &module : modules.all)
        if (allAreEmpty || !module.isEmpty)
          row.count(modules.supportOf(module, row.sm));
    return std::nullopt;
  });

  if (!asJson) {
    out << "gpu     runs         native    ptx  missing  such as\n";
    for (const GpuRow &row : rows)
      out << llvm::format("sm_%-3u  %-11s  %6zu  %5zu  %7zu  %s\n", row.sm, row.verdict(),
                          row.native, row.ptx, row.missing, row.examples);
    return;
  }
  llvm::json::OStream stream(out, 2);
  stream.object([&] {
    stream.attribute("version", summaryFormatVersion);
    stream.attributeArray("gpus", [&] {
      for (const GpuRow &row : rows)
        stream.object([&] {
          stream.attribute("arch", Architecture{row.sm}.name());
          stream.attribute("runs", row.verdict());
          stream.attribute("native", row.native);
          stream.attribute("ptx", row.ptx);
          stream.attribute("missing", row.missing);
        });
    });
  });
  out << '\n';
}
