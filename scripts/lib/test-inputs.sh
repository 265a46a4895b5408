# shellcheck shell=bash
# What the lifter's tests read besides flash-attn: the rest of the corpus, and other compilers.
# shellcheck disable=SC2154 # setup.sh sets $build and $cache.

# Links vLLM's libraries as build/inputs/vllm.so and vllm_fa3.so.
fetch_vllm() {
  local vllm
  mkdir -p "$build/inputs"
  vllm=$(fetch_package vllm=0.10.2=cuda129_py311h8746ef1_1 \
    0da568935a13fe99f0514275edec28f8208a8b4a39dac2adececcb995f79b5f3) || exit
  vllm=$vllm/lib/python3.11/site-packages/vllm
  ln -sfn "$vllm/_C.abi3.so" "$build/inputs/vllm.so"
  ln -sfn "$vllm/vllm_flash_attn/_vllm_fa3_C.abi3.so" "$build/inputs/vllm_fa3.so"
}

# Links them all into build/inputs.
prepare_test_inputs() {
  local version
  fetch_vllm
  for version in 12.4 12.8 12.9; do
    create_environment "$cache/cuda-$version" "cuda-nvcc-tools=$version"
    ln -sfn "$cache/cuda-$version" "$build/inputs/cuda-$version"
  done
  create_environment "$cache/triton-3.6" triton=3.6 python=3.12
  ln -sfn "$cache/triton-3.6" "$build/inputs/triton"
}
