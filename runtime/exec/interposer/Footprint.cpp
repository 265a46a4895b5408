#include "runtime/exec/interposer/Footprint.h"

#include "runtime/Driver.h"
#include "support/Bytes.h"

#include <algorithm>
#include <memory>

using namespace resass;
using namespace resass::exec;

void exec::copyToHost(void *target, uint64_t source, size_t bytes, CUstream stream) {
  RESASS_DRIVER_CALL(cuMemcpyDtoHAsync, target, source, bytes, stream);
  RESASS_DRIVER_CALL(cuStreamSynchronize, stream);
}

namespace {

class ItemEvaluator {
public:
  ItemEvaluator(const sidecar::Arguments &arguments, const ResassLaunch &launch)
      : arguments(arguments), launch(launch), inputs(arguments.wordOffset(arguments.words.size())) {
    std::memcpy(inputs.data(), launch.params, launch.paramBytes);
  }

  void addOutputs(const std::array<uint32_t, 3> &block, std::vector<WrittenRows> &written) {
    for (unsigned axis = 0; axis < 3; ++axis)
      store(inputs, arguments.blockIdOffset(axis), block[axis], "a block's position");
    for (size_t i = 0; i < arguments.words.size(); ++i) {
      evaluate();
      store(inputs, arguments.wordOffset(i), read(arguments.words[i]), "a word");
    }
    evaluate();
    for (const sidecar::View &view : arguments.views) {
      if (view.role != sidecar::View::Role::Output)
        continue;
      int64_t rows = get(view.rows), columns = std::min<int64_t>(get(view.columns), view.width);
      if (rows <= 0 || columns <= 0)
        continue;
      constexpr uint64_t longest = uint64_t{1} << 31;
      WrittenRows item{&view,
                       block,
                       uint64_t(get(view.start)),
                       uint64_t(get(view.stride)),
                       uint64_t(rows),
                       uint64_t(columns)};
      if (item.stride >= longest || item.end() < item.start)
        throw InputError("an output's rows lie too far apart, or in falling order");
      written.push_back(item);
    }
  }

private:
  void evaluate() {
    values.emplace(arguments.exprs, sidecar::LaunchInputs{std::to_array(launch.grid),
                                                          std::to_array(launch.block), inputs});
  }

  int64_t get(sidecar::Expr expr) const {
    std::optional<uint64_t> bits = (*values)[expr];
    if (!bits)
      throw InputError("an output's place is undefined");
    return sidecar::signedValue(*bits, arguments.exprs.width(expr));
  }

  uint32_t read(const sidecar::Word &word) {
    if (!values->holds(word.enabled))
      return get(word.otherwise);
    auto [known, isNew] = words.try_emplace(get(word.address));
    if (isNew)
      copyToHost(&known->second, known->first, sizeof(uint32_t), launch.stream);
    return known->second;
  }

  const sidecar::Arguments &arguments;
  const ResassLaunch &launch;
  std::vector<uint8_t> inputs;
  std::optional<sidecar::ExprValues> values;
  std::map<uint64_t, uint32_t> words;
};

} // namespace

std::vector<WrittenRows> exec::findWrittenRows(const sidecar::Arguments &arguments,
                                               const ResassLaunch &launch) {
  auto evaluator = std::make_unique<ItemEvaluator>(arguments, launch);
  std::array<uint32_t, 3> items = std::to_array(launch.grid);
  items[arguments.rowAxis] = 1;
  std::vector<WrittenRows> written;
  for (uint32_t z = 0; z < items[2]; ++z)
    for (uint32_t y = 0; y < items[1]; ++y)
      for (uint32_t x = 0; x < items[0]; ++x)
        evaluator->addOutputs({x, y, z}, written);
  return written;
}
