# shellcheck shell=bash
# shellcheck disable=SC2154 # setup.sh sets $build.

# survey_set GENERATOR DIR [FIRST LAST]: converts the generator's named kernels, and those that the
# seeds from FIRST to LAST draw. The programs in $compilers come before the toolchain's.
# $TRITON_SET_SM names the GPU for which they are compiled.
survey_set() {
  local generator=$1 folder=$2 originals=$2/sm_${TRITON_SET_SM:-80} seeded cubin name message
  [[ $# == 2 || $# == 4 ]] || die "usage: $(basename "$0") DIR [FIRST LAST]"
  use_toolchain
  prepare_test_inputs
  build_project resass
  mkdir -p "$originals"

  compile() {
    PATH=${compilers:+$compilers:}$PATH TRITON_CACHE_DIR=$originals/cache TRITON_SET_HOPPER=1 \
      PYTHONPATH=$root/tests/Inputs NVCC_CCBIN=x86_64-conda-linux-gnu-g++ \
      PYTHONDONTWRITEBYTECODE=1 "$build/inputs/triton/bin/python" "$generator" "$originals" "$@"
  }
  compile
  mapfile -t seeded < <(seq -f 'mixed-%g' "${3:-1}" "${4:-0}")
  ((${#seeded[@]} == 0)) || compile "${seeded[@]}"

  for cubin in "$originals"/*.cubin; do
    name=$(basename "$cubin" .cubin)
    if message=$("$build/bin/resass" convert "$cubin" -o "$folder/$name.cubin" 2>&1); then
      cp "$originals/$name".{about.json,sm_90} "$folder"
      echo "$name converted"
    else
      echo "$name ${message%%$'\n'*}"
    fi
  done
}
