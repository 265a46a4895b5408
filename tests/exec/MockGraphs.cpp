// The mock driver's graphs. An executable graph is a copy.

#include "tests/exec/MockCuda.h"

#include <algorithm>
#include <bit>

void CUgraphNode_st::setParams(const CUDA_KERNEL_NODE_PARAMS &given) {
  auto argument = [&](size_t i) {
    return given.extra ? static_cast<char *>(given.extra[1]) + 8 * i : given.kernelParams[i];
  };
  out = *static_cast<float **>(argument(0));
  in = *static_cast<float **>(argument(1));
  count = *static_cast<int *>(argument(2));
  params = given;
  handedOut = nullptr;
  // A node names a CUkernel by its function alone.
  if (!params.func->context)
    cuKernelGetFunction(&params.func, reinterpret_cast<CUkernel>(given.func));
}

namespace {

CUgraph graphOf(CUgraphExec executable) { return reinterpret_cast<CUgraph>(executable); }

CUgraph_st copyOf(const CUgraph_st &graph) {
  CUgraph_st copy = graph;
  for (CUgraphNode_st &node : copy.nodes) {
    node.handedOut = nullptr;
    node.child = copyOf(node.child);
  }
  return copy;
}

CUgraphNode madeFrom(CUgraphNode source, CUgraphExec executable) {
  return &*std::ranges::find(graphOf(executable)->nodes, source, &CUgraphNode_st::source);
}

bool takeLaunches(CUgraph_st &target, const CUgraph_st &graph) {
  if (target.nodes.size() != graph.nodes.size())
    return false;
  auto next = graph.nodes.begin();
  for (CUgraphNode_st &node : target.nodes) {
    CUgraphNode source = node.source;
    node = *next++;
    node.source = source;
  }
  return true;
}

} // namespace

// clang-format off
extern "C" {
CUresult cuFuncGetName(const char **name, CUfunction function) { return put(name, function->name.c_str()); }
CUresult cuGraphCreate(CUgraph *graph, unsigned) { return put(graph, new CUgraph_st); }
CUresult cuGraphClone(CUgraph *copy, CUgraph graph) { return put(copy, new CUgraph_st(copyOf(*graph))); }
CUresult cuGraphDestroy(CUgraph graph) { delete graph; return CUDA_SUCCESS; }
CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t, const CUDA_KERNEL_NODE_PARAMS *params) {
  return cuGraphKernelNodeSetParams(*node = &graph->nodes.emplace_back(), params);
}
CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t, CUgraph child) {
  (*node = &graph->nodes.emplace_back())->child = copyOf(*child);
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  *count = nodes ? std::min(*count, graph->nodes.size()) : graph->nodes.size();
  auto node = graph->nodes.begin();
  for (size_t i = 0; nodes && i < *count; ++i)
    nodes[i] = &*node++;
  return CUDA_SUCCESS;
}
CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *, CUgraphNode *, CUgraphEdgeData *data, size_t *count) {
  for (const CUgraphNode_st &node : graph->nodes)
    if (!data && std::ranges::count(node.attributes, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, &CUlaunchAttribute::id))
      return CUDA_ERROR_LOSSY_QUERY;
  return put(count, graph->nodes.size() - 1);
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  return put(type, node->params.func ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_GRAPH);
}
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph) { return put(graph, &node->child); }
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params) {
  if (!node->handedOut)
    node->handedOut = new void *[3]{static_cast<void *>(&node->out), static_cast<void *>(&node->in), &node->count};
  *params = node->params;
  params->kernelParams = node->handedOut;
  params->extra = nullptr;
  return CUDA_SUCCESS;
}
CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params) { node->setParams(*params); return CUDA_SUCCESS; }
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue *value) {
  auto found = std::ranges::find(node->attributes, id, &CUlaunchAttribute::id);
  *value = found == node->attributes.end() ? CUkernelNodeAttrValue{} : found->value;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
  auto *made = new CUgraph_st;
  for (CUgraphNode_st &node : graph->nodes)
    made->nodes.emplace_back(node).source = &node;
  return put(executable, made);
}
CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *) {
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}
CUresult cuGraphExecDestroy(CUgraphExec executable) { return cuGraphDestroy(graphOf(executable)); }
CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  std::ranges::for_each(graphOf(executable)->nodes, &CUgraphNode_st::run);
  return CUDA_SUCCESS;
}
CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
  *info = {takeLaunches(*graphOf(executable), *graph) ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  return info->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params) {
  return cuGraphKernelNodeSetParams(madeFrom(node, executable), params);
}
CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child) {
  return takeLaunches(madeFrom(node, executable)->child, *child) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *params) {
  auto kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS>(params->kernel);
  return cuGraphExecKernelNodeSetParams(executable, node, &kernel);
}
}
// clang-format on
