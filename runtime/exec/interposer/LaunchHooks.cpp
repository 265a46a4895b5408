// The hooks through which launches reach their kernel's handler.

#include "runtime/exec/interposer/Graphs.h"
#include "runtime/exec/interposer/Hooks.h"
#include "runtime/exec/interposer/Registry.h"

using namespace resass::exec;

// A `_ptsz` function takes the null stream for the calling thread's own.
extern "C" {
decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
decltype(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
decltype(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
}

std::span<const Hook> resass::exec::launchHooks() {
  static const Hook hooks[] = {
      RESASS_HOOK(cuLaunchKernel, cuLaunchKernel, 4000),
      RESASS_HOOK(cuLaunchKernel_ptsz, cuLaunchKernel, 7000, true),
      RESASS_HOOK(cuLaunchKernelEx, cuLaunchKernelEx, 11060),
      RESASS_HOOK(cuLaunchKernelEx_ptsz, cuLaunchKernelEx, 11060, true),
      RESASS_HOOK(cuLaunchCooperativeKernel, cuLaunchCooperativeKernel, 9000),
      RESASS_HOOK(cuLaunchCooperativeKernel_ptsz, cuLaunchCooperativeKernel, 9000, true),
      RESASS_HOOK(cuGraphAddKernelNode_v2, cuGraphAddKernelNode, 12000),
  };
  return hooks;
}

template <typename Original>
static CUresult intercept(Launch launch, const Original &original) {
  // By reference, so that nothing is allocated.
  launch.original = std::cref(original);
  return dispatch(launch);
}

static CUstream ownIfNull(CUstream stream) { return stream ? stream : CU_STREAM_PER_THREAD; }

static Launch describeConfig(const CUlaunchConfig *config, bool perThread, CUfunction function,
                             void **arguments, void **extra) {
  if (!config || (config->numAttrs && !config->attrs))
    return {};
  Launch launch{function,
                {{config->gridDimX, config->gridDimY, config->gridDimZ},
                 {config->blockDimX, config->blockDimY, config->blockDimZ},
                 config->sharedMemBytes},
                perThread ? ownIfNull(config->hStream) : config->hStream,
                arguments,
                extra};
  for (unsigned i = 0; i < config->numAttrs && !launch.obstacle; ++i)
    launch.obstacle = obstacleIn(config->attrs[i]);
  return launch;
}

#define RESASS_SIZES                                                                               \
  unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,                \
      unsigned blockZ, unsigned shared
#define RESASS_SAME_SIZES gridX, gridY, gridZ, blockX, blockY, blockZ, shared

static Shape shapeOf(RESASS_SIZES) {
  return {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, shared};
}

#define RESASS_DEFINE_LAUNCHES(plain, configured, cooperative, perThread)                          \
  CUresult plain(CUfunction function, RESASS_SIZES, CUstream stream, void **arguments,             \
                 void **extra) {                                                                   \
    return intercept({function, shapeOf(RESASS_SAME_SIZES),                                        \
                      (perThread) ? ownIfNull(stream) : stream, arguments, extra},                 \
                     [&] {                                                                         \
                       return RESASS_FORWARD(plain, function, RESASS_SAME_SIZES, stream,           \
                                             arguments, extra);                                    \
                     });                                                                           \
  }                                                                                                \
  CUresult configured(const CUlaunchConfig *config, CUfunction function, void **arguments,         \
                      void **extra) {                                                              \
    return intercept(describeConfig(config, perThread, function, arguments, extra), [&] {          \
      return RESASS_FORWARD(configured, config, function, arguments, extra);                       \
    });                                                                                            \
  }                                                                                                \
  CUresult cooperative(CUfunction function, RESASS_SIZES, CUstream stream, void **arguments) {     \
    return intercept(                                                                              \
        {function, shapeOf(RESASS_SAME_SIZES), (perThread) ? ownIfNull(stream) : stream,           \
         arguments, nullptr, cooperativeObstacle},                                                 \
        [&] {                                                                                      \
          return RESASS_FORWARD(cooperative, function, RESASS_SAME_SIZES, stream, arguments);      \
        });                                                                                        \
  }

RESASS_DEFINE_LAUNCHES(cuLaunchKernel, cuLaunchKernelEx, cuLaunchCooperativeKernel, false)
RESASS_DEFINE_LAUNCHES(cuLaunchKernel_ptsz, cuLaunchKernelEx_ptsz, cuLaunchCooperativeKernel_ptsz,
                       true)

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *params) {
  Launch launch = params ? describeNode(*params) : Launch();
  return intercept(launch, [&] {
    return RESASS_FORWARD(cuGraphAddKernelNode_v2, node, graph, after, count, params);
  });
}
