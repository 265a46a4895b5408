#include "runtime/exec/interposer/Check.h"
#include "runtime/exec/interposer/Footprint.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

using namespace resass;
using namespace resass::exec;
using sidecar::ElementType;

namespace {

/// One of the program's allocations, and a copy of it from before the launch.
class Mirror {
public:
  Mirror(CUdeviceptr base, size_t bytes, CUstream stream)
      : base(base), bytes(bytes), stream(stream), copy(bytes, stream) {
    RESASS_DRIVER_CALL(cuMemcpyAsync, copy.address, base, bytes, stream);
  }

  /// Returns its address in the copy.
  uint64_t addOutput(uint64_t address, uint32_t pointer) {
    pointers[address - base] = pointer;
    return address - base + copy.address;
  }

  /// An output is taken to reach to the next one's start. The first also has all before it.
  std::optional<std::string> compare(const sidecar::Outputs &outputs) const {
    for (auto each = pointers.begin(); each != pointers.end(); ++each) {
      auto next = std::next(each);
      ElementType type = outputs.types.at(each->second);
      Stretch stretch{each == pointers.begin() ? each->first % sidecar::elementBytes(type)
                                               : each->first,
                      next == pointers.end() ? bytes : next->first, type};
      std::optional<Run> run =
          findWrongRun(stretch, outputs.hasBf16 ? RESASS_BF16 : precisionOf(type));
      if (!run)
        continue;
      std::array<char, 256> text{};
      std::snprintf(text.data(), text.size(),
                    "the output at p%u has %g in place of %g, at byte %" PRId64, each->second,
                    run->actual, run->expected, int64_t(run->place - each->first));
      return text.data();
    }
    return std::nullopt;
  }

private:
  static constexpr size_t runElements = 256;

  struct Stretch {
    size_t first, end;
    ElementType type;
  };
  /// Neighbouring elements that aren't all equal, and the one that differs most.
  struct Run {
    double norm, error, expected, actual;
    size_t place;
  };

  std::vector<Run> findUnequalRuns(const Stretch &stretch) const {
    constexpr size_t pieceBytes = 16 << 20;
    size_t size = sidecar::elementBytes(stretch.type);
    std::vector<uint8_t> expected, actual;
    std::vector<Run> runs;
    for (size_t piece = stretch.first; piece < stretch.end; piece += pieceBytes) {
      expected.resize(std::min(pieceBytes, stretch.end - piece));
      actual.resize(expected.size());
      copyToHost(expected.data(), base + piece, expected.size(), stream);
      copyToHost(actual.data(), copy.address + piece, actual.size(), stream);
      for (size_t at = 0; at < expected.size(); at += runElements * size) {
        size_t length = std::min(runElements * size, expected.size() - at);
        Bytes one = Bytes(expected).subspan(at, length), other = Bytes(actual).subspan(at, length);
        if (std::memcmp(one.data(), other.data(), length) == 0)
          continue;
        if (Distance gap(stretch.type, one, other); gap.error > 0)
          runs.push_back({gap.norm, gap.error, elementAt(stretch.type, one, gap.worst),
                          elementAt(stretch.type, other, gap.worst),
                          piece + at + gap.worst * size});
      }
    }
    return runs;
  }

  std::optional<Run> findWrongRun(const Stretch &stretch, ResassElement element) const {
    std::vector<Run> runs = findUnequalRuns(stretch);
    if (runs.empty())
      return std::nullopt;
    // Where terms cancel, as in the gradient of a row with one key, only their rounding is left.
    std::vector<double> norms(runs.size());
    std::ranges::transform(runs, norms.begin(), &Run::norm);
    auto usual = norms.begin() + norms.size() / 2;
    std::ranges::nth_element(norms, usual);
    auto wrong = std::ranges::find_if(runs, [&](const Run &run) {
      return stretch.type == ElementType::U8 ||
             run.error > resass_row_limit(element, std::max(run.norm, *usual), runElements);
    });
    return wrong == runs.end() ? std::nullopt : std::optional(*wrong);
  }

  const CUdeviceptr base;
  const size_t bytes;
  CUstream stream;
  const Scratch copy;
  /// The parameter of each output, by its place in the allocation.
  std::map<size_t, uint32_t> pointers;
};

} // namespace

std::optional<std::string> exec::compareAllocations(const sidecar::Outputs &outputs,
                                                    const CheckedLaunch &both) {
  const auto *given = static_cast<const uint8_t *>(both.launch.params);
  std::vector<uint8_t> params(given, given + both.launch.paramBytes);
  std::map<CUdeviceptr, Mirror> mirrors;
  for (auto [pointer, type] : outputs.types) {
    auto address = load<uint64_t>(params, pointer, "a pointer");
    if (!address)
      continue;
    // A tensor may go on in the next piece, and the conversion would write beyond the copy.
    if (CUmemGenericAllocationHandle piece = 0; !RESASS_DRIVER_FUNCTION(
            cuMemRetainAllocationHandle)(&piece, std::bit_cast<void *>(address))) {
      RESASS_DRIVER_CALL(cuMemRelease, piece);
      throw InputError("an output's memory is mapped in pieces, as with expandable segments");
    }
    CUdeviceptr base = 0;
    size_t bytes = 0;
    RESASS_DRIVER_CALL(cuMemGetAddressRange, &base, &bytes, address);
    Mirror &mirror = mirrors.try_emplace(base, base, bytes, both.launch.stream).first->second;
    store(params, pointer, mirror.addOutput(address, pointer), "a pointer");
  }
  both.run(params);
  for (const auto &[base, mirror] : mirrors)
    if (auto difference = mirror.compare(outputs))
      return difference;
  return std::nullopt;
}
