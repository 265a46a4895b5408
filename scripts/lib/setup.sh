# shellcheck shell=bash
# Set-up shared by the scripts: the toolchain, the build and the pinned inputs.
# Everything downloaded lives in $RESASS_CACHE. Each step is skipped once it is done.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build
cache=${RESASS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/resass}

step() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 2
}

need_micromamba() {
  command -v micromamba >/dev/null ||
    die "micromamba is not on PATH. It is the one prerequisite and needs no root:
see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

# create_environment PREFIX SPEC...: a conda-forge environment. An interrupted one is made again.
create_environment() {
  local prefix=$1
  shift
  [[ -e $prefix/.complete ]] && return
  need_micromamba
  step "Creating $prefix"
  rm -rf "$prefix"
  micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
    die "micromamba could not create $prefix"
  touch "$prefix/.complete"
}

# Sets $toolchain and puts its programs on PATH. Its name follows the list of packages.
use_toolchain() {
  local list=$root/scripts/environment.txt specs
  toolchain=$cache/toolchain-$(sha256sum <"$list" | cut -c1-12)
  mapfile -t specs <"$list"
  create_environment "$toolchain" "${specs[@]}"
  export PATH=$toolchain/bin:$toolchain/libexec/llvm:$PATH
}

# Puts clang-tidy-22 on PATH. From version 22 on it skips the system's headers, which took nine
# tenths of its time. It has an environment of its own, because the toolchain's LLVM is older.
use_linter() {
  create_environment "$cache/linter-22" clang-tools=22.1 clang-22=22.1
  export PATH=$PATH:$cache/linter-22/bin
}

# fetch_package SPEC SHA256: unpacks one package without its dependencies and prints its folder.
fetch_package() {
  local spec=$1 sha256=$2 prefix=$cache/inputs/${1//=/-} url
  if [[ ! -e $prefix/.complete ]]; then
    need_micromamba
    step "Downloading $spec"
    url=$(micromamba search --override-channels --channel conda-forge "$spec" --json |
      python -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])') ||
      die "conda-forge does not offer $spec"
    rm -rf "$prefix"
    micromamba create --yes --prefix "$prefix" "$url#sha256:$sha256" >&2 ||
      die "could not download $spec with SHA-256 $sha256"
    touch "$prefix/.complete"
  fi
  printf '%s\n' "$prefix"
}

# Links the flash-attn library as build/inputs/flash_attn.so.
fetch_flash_attn() {
  local prefix
  prefix=$(fetch_package flash-attn=2.8.3=py311ha762dbf_3 \
    35f2cd76bca886abcf66d16619a589a17a5bbf3f51e679b03c62bc8835647d38) || exit
  mkdir -p "$build/inputs"
  ln -sfn "$prefix"/lib/python3.11/site-packages/flash_attn_2_cuda*.so "$build/inputs/flash_attn.so"
}

is_configured_with() { grep -qsxF "$1" "$build/CMakeCache.txt" && [[ -e $build/build.ninja ]]; }

# A unity build compiles a target's sources together. That is much faster from nothing, and slower
# after an edit. A build folder keeps its kind until $RESASS_UNITY, ON or OFF, asks for the other.
unity_when_new=ON
# See RESASS_QUICK in CMakeLists.txt.
quick_build=ON

configure_project() {
  local unity=${RESASS_UNITY:-}
  [[ $unity =~ ^(ON|OFF|)$ ]] || die "RESASS_UNITY is ON or OFF, not '$unity'"
  if is_configured_with "CMAKE_PREFIX_PATH:PATH=$toolchain"; then
    is_configured_with "RESASS_QUICK:BOOL=$quick_build" ||
      cmake -B "$build" -S "$root" --log-level=WARNING -DRESASS_QUICK:BOOL="$quick_build"
    [[ -z $unity ]] || is_configured_with "CMAKE_UNITY_BUILD:BOOL=$unity" && return
  fi
  step "Configuring"
  cmake --fresh -S "$root" -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH:PATH="$toolchain" \
    -DCMAKE_UNITY_BUILD:BOOL="${unity:-$unity_when_new}" -DRESASS_QUICK:BOOL="$quick_build" \
    -DCMAKE_C_COMPILER="$toolchain/bin/x86_64-conda-linux-gnu-gcc" \
    -DCMAKE_CXX_COMPILER="$toolchain/bin/x86_64-conda-linux-gnu-g++" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$toolchain/bin/ccache"
}

# build_project [TARGET...]
build_project() {
  configure_project
  step "Building"
  CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 \
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime \
    ninja -C "$build" -j "$(nproc)" "$@"
}
