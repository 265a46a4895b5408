#include "runtime/exec/interposer/Graphs.h"

#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"

#include <algorithm>

using namespace resass;
using namespace resass::exec;

Launch exec::describeNode(const CUDA_KERNEL_NODE_PARAMS &params) {
  return {.function = params.func ? params.func : reinterpret_cast<CUfunction>(params.kern),
          .shape = {{params.gridDimX, params.gridDimY, params.gridDimZ},
                    {params.blockDimX, params.blockDimY, params.blockDimZ},
                    params.sharedMemBytes},
          .stream = nullptr,
          .arguments = params.kernelParams,
          .extra = params.kernelParams ? nullptr : params.extra,
          .isNode = true};
}

namespace {

using NodeSetter = std::function<CUresult(CUgraphNode, const CUDA_KERNEL_NODE_PARAMS &)>;

/// A kernel node. Its context is current while this lasts.
class KernelNode {
public:
  explicit KernelNode(CUgraphNode node) : node(node), own(paramsOf(node)), context(own.ctx) {
    // The driver may name a CUkernel by a function that the program never asked for.
    Registry &registry = Registry::instance();
    CUfunction function = nullptr;
    if (own.func && own.kern && registry.isStranger(*registry.find(own.func, nullptr)) &&
        !RESASS_DRIVER_FUNCTION(cuKernelGetFunction)(&function, own.kern) && function == own.func)
      registry.addFunctionOf(own.kern, function);
  }

  bool hasConversion() const { return isReplaced(describeNode(own)); }

  /// `obstacle` may be null. The original is in place already.
  CUresult convert(const NodeSetter &set, const char *obstacle) const {
    return convert(own, set, obstacle, [] { return CUDA_SUCCESS; });
  }

  CUresult convert(const CUDA_KERNEL_NODE_PARAMS &params, const NodeSetter &set,
                   const char *obstacle, const std::function<CUresult()> &original) const {
    Launch launch = describeNode(params);
    if (!isReplaced(launch))
      return original();
    launch.obstacle = obstacle ? obstacle : obstacleInAttributes();
    launch.setNode = std::bind_front(set, node);
    launch.original = original;
    return dispatch(launch);
  }

private:
  static CUDA_KERNEL_NODE_PARAMS paramsOf(CUgraphNode node) {
    CUDA_KERNEL_NODE_PARAMS params{};
    RESASS_DRIVER_CALL(cuGraphKernelNodeGetParams, node, &params);
    return params;
  }

  static bool isReplaced(const Launch &launch) {
    Registry &registry = Registry::instance();
    std::shared_ptr<Kernel> kernel = registry.find(launch.function, launch.stream);
    return !registry.isStranger(*kernel) && kernel->handler().replacesNodes();
  }

  /// The node keeps its attributes, so others such as a priority are no obstacle.
  const char *obstacleInAttributes() const {
    for (CUlaunchAttributeID id :
         {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
          CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE}) {
      CUlaunchAttribute attribute{id};
      // A driver may fail for an attribute that was never set.
      if (RESASS_DRIVER_FUNCTION(cuGraphKernelNodeGetAttribute)(node, id, &attribute.value))
        continue;
      if (const char *obstacle = obstacleIn(attribute))
        return obstacle;
    }
    return nullptr;
  }

  CUgraphNode node;
  CUDA_KERNEL_NODE_PARAMS own;
  StreamContext context;
};

struct GraphNodes {
  explicit GraphNodes(CUgraph graph) {
    size_t count = 0;
    RESASS_DRIVER_CALL(cuGraphGetNodes, graph, nullptr, &count);
    std::vector<CUgraphNode> all(count);
    if (count)
      RESASS_DRIVER_CALL(cuGraphGetNodes, graph, all.data(), &count);
    for (CUgraphNode node : all) {
      CUgraphNodeType type{};
      RESASS_DRIVER_CALL(cuGraphNodeGetType, node, &type);
      if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        kernels.push_back(node);
      else if (type == CU_GRAPH_NODE_TYPE_GRAPH)
        RESASS_DRIVER_CALL(cuGraphChildGraphNodeGetGraph, node,
                           &children.emplace_back(node, nullptr).second);
      else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        warn("the kernels inside a graph's conditional nodes are not replaced");
    }
  }

  std::vector<CUgraphNode> kernels;
  std::vector<std::pair<CUgraphNode, CUgraph>> children;
};

/// Visits the kernel nodes of `graph` and of its children, until one gives true.
bool anyKernelNode(CUgraph graph, const std::function<bool(const KernelNode &)> &visit) {
  GraphNodes nodes(graph);
  return std::ranges::any_of(nodes.kernels,
                             [&](CUgraphNode node) { return visit(KernelNode(node)); }) ||
         std::ranges::any_of(nodes.children,
                             [&](const auto &child) { return anyKernelNode(child.second, visit); });
}

NodeSetter setterFor(CUgraphExec executable) {
  return [executable, set = RESASS_DRIVER_FUNCTION(cuGraphExecKernelNodeSetParams)](
             CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS &params) {
    return set(executable, node, &params);
  };
}

/// Converts the nodes of `graph` itself, or with an `obstacle` only reports them.
CUresult convertInPlace(CUgraph graph, const char *obstacle) {
  auto set = [edit = RESASS_DRIVER_FUNCTION(cuGraphKernelNodeSetParams)](
                 CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS &params) {
    return edit(node, &params);
  };
  CUresult result = CUDA_SUCCESS;
  anyKernelNode(graph, [&](const KernelNode &node) {
    result = node.convert(set, obstacle);
    return result != CUDA_SUCCESS;
  });
  return result;
}

/// Calls `action`, unless nothing is to be replaced or it throws: then `otherwise`.
CUresult whenUsing(const std::function<CUresult()> &action,
                   const std::function<CUresult()> &otherwise) {
  if (!settings().replaces())
    return otherwise();
  std::string problem;
  try {
    return action();
  } catch (const std::exception &error) {
    problem = error.what();
  }
  // The program's own mistake gets the driver's error, and no word from here.
  CUresult result = otherwise();
  if (result == CUDA_SUCCESS)
    warnOfLostLaunch("a graph keeps its original kernels: " + problem);
  return result;
}

} // namespace

CUresult exec::convertExecutable(CUgraphExec executable, CUgraph graph, uint64_t flags) {
  auto convert = [&] {
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
      return convertInPlace(graph, "its graph is launched from the device");
    GraphNodes nodes(graph);
    NodeSetter set = setterFor(executable);
    for (CUgraphNode node : nodes.kernels)
      if (CUresult result = KernelNode(node).convert(set, nullptr))
        return result;
    for (auto [node, child] : nodes.children) {
      auto update = [&](CUgraph from) {
        // The executable has the child's own launches already.
        return from == child ? CUDA_SUCCESS
                             : RESASS_DRIVER_FUNCTION(cuGraphExecChildGraphNodeSetParams)(
                                   executable, node, from);
      };
      if (CUresult result = updateFromGraph(child, update))
        return result;
    }
    return CUDA_SUCCESS;
  };
  return whenUsing(convert, [] { return CUDA_SUCCESS; });
}

CUresult exec::updateNode(CUgraphExec executable, CUgraphNode node,
                          const CUDA_KERNEL_NODE_PARAMS &params,
                          const std::function<CUresult()> &original) {
  return whenUsing(
      [&] { return KernelNode(node).convert(params, setterFor(executable), nullptr, original); },
      original);
}

CUresult exec::updateFromGraph(CUgraph graph, const std::function<CUresult(CUgraph)> &update) {
  auto fromCopy = [&] {
    if (!anyKernelNode(graph, &KernelNode::hasConversion))
      return update(graph);
    CUgraph copy = nullptr;
    if (RESASS_DRIVER_FUNCTION(cuGraphClone)(&copy, graph)) {
      CUresult result = convertInPlace(graph, "it comes from a graph that can't be cloned");
      return result ? result : update(graph);
    }
    std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)> owner(
        copy, RESASS_DRIVER_FUNCTION(cuGraphDestroy));
    if (CUresult result = convertInPlace(copy, nullptr))
      return result;
    // A failed update changes nothing. It is made again, so that it names the program's own nodes.
    runtime::checkDriverCall(update(copy), "the update");
    return CUDA_SUCCESS;
  };
  return whenUsing(fromCopy, [&] { return update(graph); });
}
