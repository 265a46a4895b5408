#include "verify/Relaunch.h"

#include "support/Error.h"
#include "verify/machine/TensorMap.h"

#include <algorithm>
#include <cstring>

using namespace resass;
using namespace resass::verify;
using sidecar::ExprValues;

static ExprValues evaluate(const sidecar::Sidecar &sidecar, const machine::Launch &original) {
  return {sidecar.exprs,
          {original.grid, original.block, original.params, original.multiprocessors}};
}

std::vector<const sidecar::Guard *> verify::brokenGuards(const sidecar::Sidecar &sidecar,
                                                         const machine::Launch &original) {
  ExprValues values = evaluate(sidecar, original);
  std::vector<const sidecar::Guard *> broken;
  for (const sidecar::Guard &guard : sidecar.guards)
    if (!values.holds(guard.condition))
      broken.push_back(&guard);
  return broken;
}

std::optional<machine::Dimensions> verify::guardedBlock(const sidecar::Sidecar &sidecar) {
  using sidecar::Op;
  machine::Dimensions block{0, 1, 1};
  for (const sidecar::ExprNode &node : sidecar.exprs.nodes())
    if (node.op == Op::Eq && sidecar.exprs[node.operands[0]].op == Op::BlockDim &&
        sidecar.exprs[node.operands[1]].op == Op::Constant)
      block[sidecar.exprs[node.operands[0]].immediate] = sidecar.exprs[node.operands[1]].immediate;
  return block[0] ? std::optional(block) : std::nullopt;
}

static std::vector<uint8_t> encodeMap(const sidecar::TensorMap &map, const ExprValues &values) {
  machine::TensorMap encoded{.address = values[map.address].value_or(0),
                             .rank = static_cast<uint8_t>(map.dims.size()),
                             .elementBytes = static_cast<uint8_t>(sidecar::elementBytes(map.type)),
                             .swizzleBytes = static_cast<uint8_t>(map.swizzleBytes)};
  bool isValid = encoded.address && encoded.address % 16 == 0;
  for (size_t axis = 0; axis < encoded.rank; ++axis) {
    uint64_t size = encoded.dims[axis] = values[map.dims[axis]].value_or(0);
    uint64_t stride = encoded.strides[axis] = axis ? values[map.strides[axis - 1]].value_or(1) : 0;
    encoded.box[axis] = map.box[axis];
    isValid &= size && size <= 1ULL << 32 && stride % 16 == 0 && stride < 1ULL << 40;
  }
  if (!isValid)
    throw Refusal("no tensor map can describe '" + map.name + "'");
  std::vector<uint8_t> bytes(machine::TensorMap::bytes);
  std::memcpy(bytes.data(), &encoded, sizeof encoded);
  return bytes;
}

static std::vector<uint8_t> encodeParameter(const sidecar::Sidecar &sidecar,
                                            const sidecar::Parameter &parameter,
                                            const ExprValues &values, Bytes original) {
  if (const auto *map = std::get_if<sidecar::TensorMap>(&parameter))
    return encodeMap(*map, values);
  if (const auto *range = std::get_if<sidecar::OriginalBytes>(&parameter))
    return {original.begin() + range->offset, original.begin() + range->offset + range->size};
  sidecar::Expr expr = std::get<sidecar::Scalar>(parameter).value;
  std::optional<uint64_t> value = values[expr];
  if (!value)
    throw Refusal("a new parameter has no defined value");
  std::vector<uint8_t> bytes(sidecar.exprs.width(expr) / 8);
  std::memcpy(bytes.data(), &*value, bytes.size());
  return bytes;
}

machine::Launch verify::relaunch(const sidecar::Sidecar &sidecar, const sidecar::Entry &entry,
                                 const Function &function, const machine::Launch &original) {
  if (auto broken = brokenGuards(sidecar, original); !broken.empty())
    throw Refusal("the guard " + broken.front()->name + " asks that " + broken.front()->text);
  ExprValues values = evaluate(sidecar, original);
  if (std::ranges::none_of(sidecar.entries, [&](auto &each) { return values.holds(each.when); }))
    throw Refusal("no entry point serves the launch");

  machine::Launch launch{.block = entry.block,
                         .cluster = entry.cluster,
                         .dynamicSharedBytes = entry.dynamicSharedBytes,
                         .multiprocessors = original.multiprocessors,
                         .programmatic = entry.programmatic};
  for (unsigned axis = 0; axis < 3; ++axis) {
    uint64_t size = values[entry.grid[axis]].value_or(UINT64_MAX);
    if (size > (axis ? UINT16_MAX : INT32_MAX) || (entry.cluster && size % (*entry.cluster)[axis]))
      throw Refusal("the new grid is too large, or holds part of a cluster");
    launch.grid[axis] = size;
  }
  if (std::ranges::count(launch.grid, 0U))
    return launch;

  InputError mismatch("the sidecar's parameters are not those of " + function.name);
  if (entry.parameters.size() != function.parameters.size())
    throw InputError(mismatch);
  launch.params.resize(function.parameterBytes);
  for (size_t i = 0; i < entry.parameters.size(); ++i) {
    auto bytes = encodeParameter(sidecar, entry.parameters[i], values, original.params);
    auto [offset, size] = function.parameters[i];
    if (bytes.size() != size || uint64_t{offset} + size > launch.params.size())
      throw InputError(mismatch);
    std::ranges::copy(bytes, launch.params.begin() + offset);
  }
  return launch;
}
