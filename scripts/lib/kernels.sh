# shellcheck shell=bash
# The two kernels of the demo: FlashAttention-2's forward pass for fp16, head size 64, even lengths.

# kernel_name plain|causal: a part of the symbol that no other kernel of the library has.
kernel_name() {
  local causal=0
  [[ $1 == causal ]] && causal=1
  printf '%s' Flash_fwd_kernel_traitsILi64ELi128ELi128ELi4ELb0ELb0EN7cutlass6half_tE \
    19Flash_kernel_traitsILi64ELi128ELi128ELi4ES3_EELb0ELb${causal}ELb0ELb0ELb1ELb1ELb0ELb0EEEv
}
