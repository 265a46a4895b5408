// The objects that the parts of the mock driver share.
#pragma once

#include <array>
#include <cuda.h>
#include <list>
#include <string>
#include <vector>

struct CUctx_st {
  CUdevice device;
  unsigned long long id;
};
/// Also stands for a CUkernel, which has no context.
struct CUfunc_st {
  std::string name;
  unsigned long long context = 0;
  std::array<int, 3> clusterSize{};
};
struct CUgraph_st {
  /// Each depends on the one before it.
  std::list<CUgraphNode_st> nodes;
};
/// A launch, or without a function a child graph.
struct CUgraphNode_st {
  void setParams(const CUDA_KERNEL_NODE_PARAMS &given);
  void run() const;

  CUDA_KERNEL_NODE_PARAMS params{};
  std::vector<CUlaunchAttribute> attributes;
  float *out = nullptr, *in = nullptr;
  int count = 0;
  /// What cuGraphKernelNodeGetParams hands out. Setting the parameters ends its life.
  void **handedOut = nullptr;
  CUgraph_st child;
  /// In an executable graph: the node that it was made from.
  CUgraphNode source = nullptr;
};

template <typename T, typename Value>
CUresult put(T *target, Value value) {
  *target = (T)value;
  return CUDA_SUCCESS;
}
