// A program's graphs keep their original kernels, since it may read and edit them. Conversions go
// into the executable graphs, which nothing can read. None of these functions throws.
#pragma once

#include "runtime/exec/interposer/Launch.h"

namespace resass::exec {

Launch describeNode(const CUDA_KERNEL_NODE_PARAMS &params);

/// For an `executable` that was just made from `graph`. It fails only under `--require`.
CUresult convertExecutable(CUgraphExec executable, CUgraph graph, uint64_t flags);

/// The program gives `params` to a node of `executable`, which `original` does as it asked.
CUresult updateNode(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS &params,
                    const std::function<CUresult()> &original);

/// The program has `update` take the launches of an executable graph from `graph`.
CUresult updateFromGraph(CUgraph graph, const std::function<CUresult(CUgraph)> &update);

} // namespace resass::exec
