// A variant's settings, which product_cuda.py gives as macros.

#pragma once

#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

using Element = SET_ELEMENT;
using Result = SET_RESULT;
using Sum = std::conditional_t<sizeof(Element) == 1, int, float>;

constexpr int tileM = SET_BM, tileN = SET_BN, tileK = SET_BK, stages = SET_STAGES;
constexpr int threads = 32 * SET_WARPS, warpsM = SET_WARPS_M, warpsN = SET_WARPS / warpsM;
constexpr int warpM = tileM / warpsM, warpN = tileN / warpsN;

/// Whether A and B are row-major. C always is.
constexpr bool aRows = SET_A_ROWS, bRows = SET_B_ROWS;
/// Whether the part of K that fills no step comes first, as in CUTLASS, or last.
constexpr bool residueFirst = SET_RESIDUE_FIRST;
/// Whether shared memory avoids bank conflicts by a swizzle, or by padding.
constexpr bool swizzled = SET_SWIZZLED;
/// Whether results pass through shared memory, to be stored 16 bytes at a time.
constexpr bool staged = SET_STAGED;
constexpr bool shifts = SET_SHIFTS, batched = SET_BATCHED;
constexpr bool hasScales = SET_SCALES, hasAlpha = SET_ALPHA, hasBias = SET_BIAS;
constexpr bool hasBeta = SET_BETA, hasRelu = SET_RELU;
