// From the example programs to cubins, with the real ptxas and with ones that misbehave.

#include "lowering/Compile.h"
#include "dialects/tile/Tile.h"
#include "lifter/flow/Code.h"
#include "lifter/flow/Registers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Parser/Parser.h"
#include "support/Error.h"

#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>

using namespace resass;
using namespace resass::lowering;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

Compiled compileExample(const std::string &name, const CompileOptions &options = {},
                        const Edits &edits = {}) {
  std::ifstream file(RESASS_TEST_INPUTS + name + ".mlir");
  std::string text(std::istreambuf_iterator<char>(file), {});
  for (const auto &[from, to] : edits) {
    EXPECT_THAT(text, HasSubstr(from));
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
  }
  mlir::MLIRContext context;
  context.loadDialect<tile::TileDialect, thread::ThreadDialect, mlir::arith::ArithDialect>();
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  if (!module)
    throw std::logic_error("the edited example doesn't parse");
  return compile(*module, options);
}

Edits ofWidth(const std::string &width) {
  return {{"x64x", "x" + width + "x"}, {"view<64", "view<" + width}};
}

std::string ptxOf(const Edits &edits) {
  std::string ptx;
  auto keep = [&](const std::string &name, const std::string &text) {
    if (name == "all.ptx")
      ptx = text;
  };
  compileExample("attention", {.tileRows = 64, .tileKeys = 32, .dump = keep}, edits);
  return ptx;
}

std::vector<std::string> symbolsOf(const Compiled &compiled) {
  std::vector<std::string> symbols;
  for (const sidecar::Entry &entry : compiled.sidecar.entries)
    symbols.push_back(entry.symbol);
  return symbols;
}

/// A launch of the examples, with 8 heads of contiguous rows on 132 multiprocessors.
struct ExampleLaunch {
  ExampleLaunch(uint32_t batches, uint32_t length) : grid{length / 128, batches, 8} {
    for (size_t pointer : {0, 1, 2, 14})
      words[pointer] = 1ULL << 40;
    for (size_t rowStride : {6, 7, 8, 17})
      words[rowStride] = 512;
  }

  sidecar::ExprValues valuesFor(const Compiled &compiled) const {
    std::span params(reinterpret_cast<const uint8_t *>(words.data()), sizeof(words));
    return {compiled.sidecar.exprs, {grid, {128, 1, 1}, params, 132}};
  }

  std::string failedGuard(const Compiled &compiled) const {
    sidecar::ExprValues values = valuesFor(compiled);
    for (const sidecar::Guard &guard : compiled.sidecar.guards)
      if (!values.holds(guard.condition))
        return guard.name;
    return "";
  }

  /// The entry that the launch takes, and its number of blocks.
  std::string choice(const Compiled &compiled) const {
    sidecar::ExprValues values = valuesFor(compiled);
    for (const sidecar::Entry &entry : compiled.sidecar.entries)
      if (values.holds(entry.when))
        return entry.symbol + " on " + std::to_string(values[entry.grid[0]].value());
    return "";
  }

  std::array<uint32_t, 3> grid;
  std::array<uint64_t, 59> words{};
};

/// A script that runs the real ptxas and then `afterwards`.
class WrappedPtxas {
public:
  explicit WrappedPtxas(const std::string &afterwards) {
    std::ofstream(path) << "#!/bin/sh\n'" << findPtxas("") << "' \"$@\"\n" << afterwards << '\n';
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  }
  ~WrappedPtxas() { std::remove(path.c_str()); }

  std::string path = testing::TempDir() + "ptxas-" + std::to_string(getpid());
};

std::string tuningWith(const std::string &entries) {
  return R"({"format": "resass-tuning", "version": 1,
             "classes": [{"head_size": 64, "uneven": false, "entries": [)" +
         entries + "]}]}";
}

const std::string noTuning = tuningWith("");

const Compiled &plainExample() {
  static const Compiled compiled = compileExample("attention");
  return compiled;
}

TEST(Compile, BuildsTheShippedEntries) {
  std::vector<std::string> shipped;
  for (const Candidate &entry : Tuning::shipped().entriesFor(64, false))
    shipped.push_back(entry.schedule.name());
  EXPECT_GT(shipped.size(), 1U);
  shipped.emplace_back("tile_64x128_stages4_lazy_packed");
  EXPECT_EQ(symbolsOf(plainExample()), shipped);
  for (const EntrySummary &entry : plainExample().entries) {
    EXPECT_EQ(entry.overlapped, parseSchedule(entry.symbol).overlaps()) << entry.symbol;
    EXPECT_TRUE(!entry.balanced && entry.registers > 0) << entry.symbol;
  }
}

TEST(Compile, GivesATuningFileOneArithmetic) {
  // The entries that release 0.1.0 shipped.
  Compiled compiled = compileExample("attention", {.tuning = tuningWith(R"(
      {"schedule": "64x128", "launch_ns": 1334, "tile_ns": 568, "step_ns": 871},
      {"schedule": "128x128_stages4_lazy_held", "launch_ns": 1822, "tile_ns": 1178, "step_ns": 1010},
      {"schedule": "256x64_stages4_lazy", "launch_ns": 1479, "tile_ns": 1869, "step_ns": 916})")});
  EXPECT_THAT(symbolsOf(compiled), ElementsAre("tile_64x128_lazy", "tile_128x128_stages4_lazy_held",
                                               "tile_64x128_stages4_lazy_packed"));
  EXPECT_TRUE(compiled.givesSameBits);
  EXPECT_FALSE(compileExample("attention",
                              {.entries = {parseSchedule("64x32"), parseSchedule("64x32_lazy")}})
                   .givesSameBits);
}

TEST(Compile, IsStrictIfTheOutputHasMoreBitsThanTheWeights) {
  Edits wide = {
      {"%half = arith.truncf %y : f32 to f16\n    tile.yield %half : f16", "tile.yield %y : f32"},
      {"-> tensor<128x64xf16, \"row,feature\"> {", "-> tensor<128x64xf32, \"row,feature\"> {"},
      {"tensor<128x64xf16, \"row,feature\">, !tile.view<64, f16>",
       "tensor<128x64xf32, \"row,feature\">, !tile.view<64, f32>"},
      {"%o_head] rows %rows : !tile.view<64, f16>", "%o_head] rows %rows : !tile.view<64, f32>"}};
  EXPECT_THAT(symbolsOf(compileExample("causal-attention",
                                       {.tileRows = 64, .tileKeys = 32, .tuning = noTuning}, wide)),
              ElementsAre("tile_64x32_skip"));
}

TEST(Compile, NamesApproximationsUnlessStrict) {
  CompileOptions options{.tileRows = 128, .tuning = noTuning};
  EXPECT_THAT(compileExample("attention", options).entries.at(0).approximations,
              ElementsAre("lazy-rescaling"));
  options.strict = true;
  EntrySummary strict = compileExample("attention", options).entries.at(0);
  EXPECT_EQ(strict.symbol, "tile_128x128_skip");
  EXPECT_TRUE(strict.approximations.empty());
}

TEST(Compile, NamesThePolynomial) {
  CompileOptions options{.entries = {parseSchedule("64x32_poly2_counted")}};
  EXPECT_THAT(compileExample("attention", options).entries.at(0).approximations,
              ElementsAre("polynomial-exponential", "float-keys"));
  EXPECT_EQ(options.entries.front().strict().spelling(), "64x32");
}

// `resass verify` checks the new order's results, but knows nothing of cycles.
TEST(Compile, QueuesExponentialsAndKeepsLatencies) {
  constexpr int leastLatency = 4;
  Cubin cubin(plainExample().cubin);
  for (const Function &function : cubin.functions) {
    int queued = 0, now = 0;
    std::array<int, flow::registerCount> ready{};
    for (const isa::Instruction &each : flow::decodeFunction(isa::Arch::Sm90a, function)) {
      std::string_view name = each.mnemonic->name;
      queued += name == "MUFU" && each.control.stall == 1;
      flow::forEachRead(each, [&](flow::RegisterId id) {
        EXPECT_GE(now, ready[id]) << function.name << " at " << each.address;
      });
      if (name == "FFMA" || name == "FADD" || name == "FMUL")
        flow::forEachWritten(each, [&](flow::RegisterId id) { ready[id] = now + leastLatency; });
      now += each.control.stall;
    }
    EXPECT_GE(queued, 50) << function.name;
  }
}

TEST(Compile, LaunchesPairedBlocksAsClusters) {
  Compiled paired = compileExample("attention", {.entries = {parseSchedule("64x32_paired")}});
  EXPECT_EQ(paired.sidecar.entries.at(0).cluster, (std::array<uint32_t, 3>{2, 1, 1}));
  EXPECT_EQ(ExampleLaunch(1, 256).choice(paired), "tile_64x32_paired on 32");
}

TEST(Schedule, IsReadAsItIsSpelled) {
  EXPECT_EQ(parseSchedule("tile_128x64_held_stages3_lazy").spelling(), "128x64_stages3_lazy_held");
  for (const char *bad : {"", "128", "100x64", "128x64_fast", "128x64_stages9", "192x64_paired",
                          "64x64_chained_packed", "128x64_blocks2"})
    EXPECT_THROW(parseSchedule(bad), InputError) << bad;
}

TEST(Tuning, SaysWhatIsWrongWithAFile) {
  auto complaint = [](const char *text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([] { Tuning(R"({"format": "resass-tuning", "version": 2})"); }, complaint("version"));
  EXPECT_THAT([] { Tuning{tuningWith(R"({"schedule": "64x64_quick"})")}; },
              complaint("classes[0].entries[0]: '64x64_quick' is not a schedule"));
  EXPECT_THAT([] { Tuning{tuningWith(R"({"schedule": "64x64"})")}; },
              complaint("lacks 'launch_ns'"));
}

TEST(Compile, IsDeterministic) {
  EXPECT_EQ(compileExample("attention").cubin, plainExample().cubin);
}

TEST(Compile, ChoosesLargerTilesForLargerLaunches) {
  Compiled compiled = compileExample("attention", {.tuning = tuningWith(R"(
      {"schedule": "64x32", "launch_ns": 0, "tile_ns": 0, "step_ns": 100},
      {"schedule": "128x32", "launch_ns": 0, "tile_ns": 0, "step_ns": 140},
      {"schedule": "192x32", "launch_ns": 0, "tile_ns": 0, "step_ns": 180})")});
  EXPECT_EQ(ExampleLaunch(1, 128).choice(compiled), "tile_64x32 on 16");
  EXPECT_EQ(ExampleLaunch(1, 2048).choice(compiled), "tile_128x32 on 128");
  EXPECT_EQ(ExampleLaunch(4, 32768).choice(compiled), "tile_192x32 on 396");
  // 144 tiles of 192 rows would leave the second round nearly empty.
  EXPECT_EQ(ExampleLaunch(3, 1152).choice(compiled), "tile_128x32 on 132");
}

TEST(Compile, GuardsWhatTheCopyEngineAndStoresNeed) {
  auto withWord = [](size_t index, uint64_t value) {
    ExampleLaunch launch(2, 1024);
    launch.words[index] = value;
    return launch.failedGuard(plainExample());
  };
  EXPECT_EQ(withWord(7, 64), "");
  EXPECT_EQ(withWord(7, 68), "input1-alignment");
  EXPECT_EQ(withWord(7, -64), "input1-range");
  EXPECT_EQ(withWord(2, 0), "input2-range");
  EXPECT_EQ(withWord(14, (1ULL << 40) + 8), "output0-alignment");
  EXPECT_EQ(ExampleLaunch(65535, 1 << 20).failedGuard(plainExample()), "work-count");
}

TEST(Compile, FitsWideAndNarrowFeatures) {
  EXPECT_THAT(symbolsOf(compileExample("causal-attention", {.tuning = noTuning}, ofWidth("256"))),
              testing::IsSupersetOf({"tile_64x80_lazy", "tile_128x80_rowstages1_lazy"}));
  Compiled narrow = compileExample("causal-attention", {.warpgroups = 3}, ofWidth("32"));
  EXPECT_THAT(narrow.entries, ElementsAre(Field(&EntrySummary::balanced, true)));
  EXPECT_EQ(std::get<sidecar::TensorMap>(narrow.sidecar.entries[0].parameters[0]).swizzleBytes,
            64U);
}

TEST(Compile, FollowsTheProgram) {
  std::string ptx =
      ptxOf({{"0.693147182", "0.75"}, {"approx rcp", "approx rsqrt"}, {"f16", "bf16"}});
  EXPECT_THAT(ptx, HasSubstr("0f3F400000"));
  EXPECT_THAT(ptx, HasSubstr("rsqrt.approx"));
  EXPECT_THAT(ptx, HasSubstr("f32.bf16.bf16"));
  EXPECT_THAT(ptxOf({}), testing::Not(HasSubstr("rsqrt.approx")));
}

TEST(Compile, DeclinesWhatDoesNotFit) {
  auto cause = [](const char *code) {
    return testing::Throws<Decline>(Field(&Decline::cause, code));
  };
  EXPECT_THAT([] { compileExample("attention", {}, ofWidth("72")); }, cause("tile-shape"));
  EXPECT_THAT([] { compileExample("attention", {.tileKeys = 256, .stages = 8}); },
              cause("shared-memory"));
  EXPECT_THAT([] { compileExample("attention", {.tileRows = 192, .tileKeys = 192}); },
              cause("slow-code"));
}

TEST(Compile, RejectsBadOptions) {
  for (const CompileOptions &options : {CompileOptions{.tileRows = 100},
                                        {.tileKeys = 0},
                                        {.stages = -1},
                                        {.warpgroups = 5},
                                        {.tileRows = 64, .warpgroups = 2},
                                        {.stages = 2, .entries = {parseSchedule("64x64")}},
                                        {.entries = {parseSchedule("64x64_lazy")}, .strict = true},
                                        {.tuning = "{"}})
    EXPECT_THROW(compileExample("attention", options), InputError);
}

TEST(Ptxas, AFaultedScheduleGivesWayToTheNext) {
  WrappedPtxas ptxas("echo \"ptxas info : (C7510) Potential Performance Loss: wgmma.mma_async "
                     "instructions are serialized in the function 'tile_64x128_lazy'\"");
  EXPECT_THAT(symbolsOf(compileExample("attention",
                                       {.tileRows = 64, .tuning = noTuning, .ptxas = ptxas.path})),
              ElementsAre("tile_64x96_lazy"));
}

TEST(Ptxas, OverwrittenQueriesAreFound) {
  auto build = [](const char *schedule) {
    return compileExample("attention", {.entries = {parseSchedule(schedule)}}, ofWidth("128"));
  };
  EXPECT_NO_THROW(build("128x128_lazy_held"));
  EXPECT_THAT([&] { build("128x128_serial_lazy_held"); },
              ThrowsMessage<Decline>(HasSubstr("overwrites the registers that hold the queries")));
}

TEST(Ptxas, ANoteAboutNoFunctionFaultsThemAll) {
  WrappedPtxas ptxas("echo \"ptxas info : (C7508) 'setmaxnreg' ignored\"");
  EXPECT_THAT(
      [&] { compileExample("attention", {.tileRows = 128, .tileKeys = 32, .ptxas = ptxas.path}); },
      ThrowsMessage<Decline>(HasSubstr("'setmaxnreg' ignored")));
}

TEST(Ptxas, AMissingOrFailingOneIsBadInput) {
  WrappedPtxas failing("exit 1");
  EXPECT_THAT([] { findPtxas("/missing/ptxas"); },
              ThrowsMessage<InputError>(HasSubstr("not found")));
  EXPECT_THAT([&] { compileExample("attention", {.ptxas = failing.path}); },
              ThrowsMessage<InputError>(HasSubstr("failed")));
  EXPECT_THAT([] { compileExample("attention", {.ptxas = "true"}); },
              ThrowsMessage<InputError>(HasSubstr("is not ptxas")));
}

} // namespace
