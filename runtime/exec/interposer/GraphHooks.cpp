// The hooks through which launches enter executable graphs.

#include "runtime/exec/interposer/Graphs.h"
#include "runtime/exec/interposer/Hooks.h"

#include <bit>
#include <utility>

using namespace resass::exec;

extern "C" {
decltype(cuGraphInstantiateWithParams) cuGraphInstantiateWithParams_ptsz;
CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit,
                               char *log, size_t logBytes);
}

std::span<const Hook> resass::exec::graphHooks() {
  static const Hook hooks[] = {
      RESASS_HOOK(cuGraphInstantiate_v2, cuGraphInstantiate, 11000),
      RESASS_HOOK(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040),
      RESASS_HOOK(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, 12000),
      RESASS_HOOK(cuGraphInstantiateWithParams_ptsz, cuGraphInstantiateWithParams, 12000, true),
      RESASS_HOOK(cuGraphExecUpdate_v2, cuGraphExecUpdate, 12000),
      RESASS_HOOK(cuGraphExecKernelNodeSetParams_v2, cuGraphExecKernelNodeSetParams, 12000),
      RESASS_HOOK(cuGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams, 11010),
      RESASS_HOOK(cuGraphExecNodeSetParams, cuGraphExecNodeSetParams, 12020),
  };
  return hooks;
}

static CUresult afterInstantiation(CUresult result, CUgraphExec *executable, CUgraph graph,
                                   uint64_t flags) {
  if (result != CUDA_SUCCESS)
    return result;
  result = convertExecutable(*executable, graph, flags);
  if (result != CUDA_SUCCESS)
    RESASS_FORWARD(cuGraphExecDestroy, std::exchange(*executable, nullptr));
  return result;
}

CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit,
                               char *log, size_t logBytes) {
  return afterInstantiation(
      RESASS_FORWARD(cuGraphInstantiate_v2, executable, graph, culprit, log, logBytes), executable,
      graph, 0);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  return afterInstantiation(RESASS_FORWARD(cuGraphInstantiateWithFlags, executable, graph, flags),
                            executable, graph, flags);
}

#define RESASS_DEFINE_INSTANTIATION(symbol)                                                        \
  CUresult symbol(CUgraphExec *executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params) { \
    return afterInstantiation(RESASS_FORWARD(symbol, executable, graph, params), executable,       \
                              graph, params ? params->flags : 0);                                  \
  }

RESASS_DEFINE_INSTANTIATION(cuGraphInstantiateWithParams)
RESASS_DEFINE_INSTANTIATION(cuGraphInstantiateWithParams_ptsz)

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *info) {
  // As a launch that `--require` stops leaves it.
  if (info)
    *info = {CU_GRAPH_EXEC_UPDATE_ERROR};
  return updateFromGraph(graph, [&](CUgraph from) {
    return RESASS_FORWARD(cuGraphExecUpdate_v2, executable, from, info);
  });
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *params) {
  auto original = [&] {
    return RESASS_FORWARD(cuGraphExecKernelNodeSetParams_v2, executable, node, params);
  };
  return params ? updateNode(executable, node, *params, original) : original();
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                            CUgraph child) {
  return updateFromGraph(child, [&](CUgraph from) {
    return RESASS_FORWARD(cuGraphExecChildGraphNodeSetParams, executable, node, from);
  });
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                  CUgraphNodeParams *params) {
  auto forward = [&](CUgraphNodeParams *given) {
    return RESASS_FORWARD(cuGraphExecNodeSetParams, executable, node, given);
  };
  if (params && params->type == CU_GRAPH_NODE_TYPE_KERNEL)
    return updateNode(executable, node, std::bit_cast<CUDA_KERNEL_NODE_PARAMS>(params->kernel),
                      [&] { return forward(params); });
  if (!params || params->type != CU_GRAPH_NODE_TYPE_GRAPH)
    return forward(params);
  return updateFromGraph(params->graph.graph, [&](CUgraph from) {
    CUgraphNodeParams same = *params;
    same.graph.graph = from;
    return forward(&same);
  });
}
