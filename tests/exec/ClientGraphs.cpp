// The steps of exec-client that use graphs.

#include "tests/exec/Client.h"

#include <bit>
#include <functional>
#include <map>
#include <vector>

extern "C" decltype(cuLaunchKernel) cuLaunchKernel_ptsz;

void launchInGraph(const std::string &how) {
  Call call(4), other(4);
  CUgraph graph = nullptr;
  CUstream captured = CU_STREAM_PER_THREAD;
  if (how == "node") {
    CUDA_KERNEL_NODE_PARAMS params{function, 1, 1, 1, 32, 1, 1, 0, call.arguments};
    CUgraphNode node = nullptr;
    check(cuGraphCreate(&graph, 0));
    check(FIND(cuGraphAddKernelNode)(&node, graph, nullptr, 0, &params));
  } else {
    if (how != "per-thread")
      check(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    check(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    check(how == "per-thread"
              ? call.launch(find(cuLaunchKernel_ptsz, "cuLaunchKernel_ptsz", "cuLaunchKernel",
                                 CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM),
                            nullptr)
              : call.launch(FIND(cuLaunchKernel), captured));
    for (int i = 0; i < 2 && how == "beside"; ++i)
      check(other.launch());
    check(cuStreamEndCapture(captured, &graph));
  }
  CUgraphExec executable = nullptr;
  check(cuStreamSynchronize(stream));
  call.out[0] = 0;
  check(FIND(cuGraphInstantiateWithFlags)(&executable, graph, 0));
  check(cuGraphLaunch(executable, stream));
  std::puts(call.outcome());
}

namespace {

/// `count` launches of `call`, one after the other.
CUgraph capture(Call &call, int count = 1, std::vector<CUlaunchAttribute> attributes = {}) {
  CUlaunchConfig config{
      2, 1, 1, 32, 1, 1, 0, nullptr, attributes.data(), unsigned(attributes.size())};
  check(cuStreamCreate(&config.hStream, CU_STREAM_NON_BLOCKING));
  check(cuStreamBeginCapture(config.hStream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int i = 0; i < count; ++i)
    check(FIND(cuLaunchKernelEx)(&config, function, call.arguments, nullptr));
  CUgraph graph = nullptr;
  check(cuStreamEndCapture(config.hStream, &graph));
  return graph;
}

CUgraphNode firstNode(CUgraph graph) {
  CUgraphNode node = nullptr;
  size_t count = 1;
  check(cuGraphGetNodes(graph, &node, &count));
  return node;
}

CUgraph asChild(CUgraph child) {
  CUgraph parent = nullptr;
  CUgraphNode node = nullptr;
  check(cuGraphCreate(&parent, 0));
  check(cuGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
  return parent;
}

CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable = nullptr;
  CUDA_GRAPH_INSTANTIATE_PARAMS params{};
  check(FIND(cuGraphInstantiateWithParams)(&executable, graph, &params));
  return executable;
}

void replay(CUgraphExec executable, Call &call) {
  std::fill_n(call.out, Call::room, 0);
  check(cuGraphLaunch(executable, stream));
  std::puts(call.outcome());
}

/// The node's own parameters, but for the arguments.
CUDA_KERNEL_NODE_PARAMS redirected(CUgraphNode node, Call &call) {
  CUDA_KERNEL_NODE_PARAMS params{};
  check(cuGraphKernelNodeGetParams(node, &params));
  params.kernelParams = call.arguments;
  params.extra = nullptr;
  return params;
}

void readGraph(Call &call) {
  CUgraph graph = capture(call, 2);
  CUDA_KERNEL_NODE_PARAMS before{}, after{};
  check(cuGraphKernelNodeGetParams(firstNode(graph), &before));
  replay(instantiate(graph), call);
  check(cuGraphKernelNodeGetParams(firstNode(graph), &after));
  CUgraphNode from = nullptr, to = nullptr;
  size_t edges = 1;
  check(cuGraphGetEdges(graph, &from, &to, nullptr, &edges));
  const char *name = "";
  check(cuFuncGetName(&name, after.func));
  std::printf("%zu edge, %s, count %d, %s\n", edges, name,
              *static_cast<int *>(after.kernelParams[2]),
              before.kernelParams == after.kernelParams ? "untouched" : "rewritten");
}

void update(CUgraphExec executable, CUgraph graph) {
  CUgraphExecUpdateResultInfo info{};
  check(FIND(cuGraphExecUpdate)(executable, graph, &info));
}

} // namespace

void editGraph(const std::string &how) {
  // The guard passes the first two.
  Call first(4), second(5), refused(16);
  auto inTurns = [&](CUgraph graph, const std::function<void(CUgraphExec, Call &)> &edit) {
    CUgraphExec executable = instantiate(graph);
    for (Call *call : {&second, &refused, &first}) {
      edit(executable, *call);
      replay(executable, *call);
    }
  };
  auto withAttribute = [&](CUlaunchAttribute attribute) {
    replay(instantiate(capture(first, 1, {attribute})), first);
  };
  CUgraph graph = capture(first);
  CUgraphNode node = firstNode(graph);
  const std::map<std::string, std::function<void()>> ways{
      {"read", [&] { readGraph(first); }},
      {"node",
       [&] {
         inTurns(graph, [&](CUgraphExec executable, Call &call) {
           CUDA_KERNEL_NODE_PARAMS params = redirected(node, call);
           check(cuGraphKernelNodeSetParams(node, &params));
           update(executable, graph);
         });
       }},
      {"executable",
       [&] {
         inTurns(graph, [&](CUgraphExec executable, Call &call) {
           CUDA_KERNEL_NODE_PARAMS params = redirected(node, call);
           check(FIND(cuGraphExecKernelNodeSetParams)(executable, node, &params));
         });
       }},
      {"any-node",
       [&] {
         inTurns(graph, [&](CUgraphExec executable, Call &call) {
           CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
           params.kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS_v3>(redirected(node, call));
           check(FIND(cuGraphExecNodeSetParams)(executable, node, &params));
         });
       }},
      {"capture",
       [&] {
         CUgraphExec executable = instantiate(graph);
         check(cuGraphDestroy(graph));
         for (Call *call : {&second, &refused, &first}) {
           update(executable, capture(*call));
           replay(executable, *call);
         }
       }},
      {"child",
       [&] {
         CUgraph parent = asChild(graph);
         inTurns(parent, [&](CUgraphExec executable, Call &call) {
           check(FIND(cuGraphExecChildGraphNodeSetParams)(executable, firstNode(parent),
                                                          capture(call)));
         });
       }},
      {"nested", [&] { replay(instantiate(asChild(asChild(graph))), first); }},
      {"mismatch",
       [&] {
         CUgraphExec executable = instantiate(graph);
         CUgraphExecUpdateResultInfo info{};
         CUresult result = FIND(cuGraphExecUpdate)(executable, capture(second, 2), &info);
         std::printf("error %d, cause %d\n", result, info.result);
         replay(executable, first);
       }},
      {"priority", [&] { withAttribute({CU_LAUNCH_ATTRIBUTE_PRIORITY}); }},
      {"cluster", [&] {
         withAttribute(
             {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {2, 1, 1}}});
       }}};
  ways.at(how)();
}
