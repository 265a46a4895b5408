# shellcheck shell=bash
# Set-up and build of the site. It comes after setup.sh, and its functions after `use_toolchain`.
# shellcheck disable=SC2154 # setup.sh sets $root, $build, $cache and $toolchain.

# shellcheck source=scripts/lib/kernels.sh
source "$root/scripts/lib/kernels.sh"

emscripten=$cache/web-3.1.58
web_build=$build/web

# in_web COMMAND...: runs it in web/, with Emscripten, Node.js and the npm packages' programs.
in_web() (
  cd "$root/web" && PATH=$root/web/node_modules/.bin:$emscripten/bin:$PATH "$@"
)

use_web_tools() {
  create_environment "$emscripten" emscripten=3.1.58 nodejs=22
  local installed=$root/web/node_modules/.lock-sha256 wanted
  wanted=$(sha256sum <"$root/web/package-lock.json")
  [[ -e $installed && $(<"$installed") == "$wanted" ]] && return
  step "Installing the site's packages"
  in_web npm ci --no-audit --no-fund --ignore-scripts >&2 || die "npm could not install the packages"
  printf '%s\n' "$wanted" >"$installed"
}

build_engine() {
  step "Building the engine for WebAssembly"
  in_web embuilder build libc++abi-except libunwind-except 2>&1 | sed '/:INFO:/d' >&2
  [[ -e $web_build/engine/build.ninja ]] ||
    in_web emcmake cmake -S "$root" -B "$web_build/engine" -G Ninja --log-level=WARNING \
      -DCMAKE_UNITY_BUILD=ON >&2
  in_web ninja -C "$web_build/engine" -j "$(nproc)" engine >&2
}

# The demo's first kernel, its conversion and its study's timings, with a manifest of their hashes.
build_example() {
  local resass=$build/bin/resass out=$web_build/public/example kernel timings
  timings=$(find "$root/examples/short-grid" -name timings.csv | sort | tail -n 1)
  [[ $out/manifest.json -nt $resass && ! $timings -nt $out/manifest.json ]] && return
  step "Converting the example"
  kernel=$(kernel_name plain)
  rm -rf "$out"
  mkdir -p "$out"
  "$resass" extract "$build/inputs/flash_attn.so" --kernel "$kernel" -o "$out/flash-attn.cubin"
  "$resass" convert "$out/flash-attn.cubin" --kernel "$kernel" -o "$out/converted.cubin" >/dev/null
  [[ -z $timings ]] || grep -vF '"causal"' "$timings" >"$out/timings.csv"
  cp "$root/web/NOTICE.txt" "$web_build/public"
  cp "$(dirname "$(readlink "$build/inputs/flash_attn.so")")"/flash_attn-*.dist-info/licenses/LICENSE \
    "$web_build/public/flash-attn-LICENSE.txt"
  python "$root/scripts/lib/example_manifest.py" "$out"
}

# Leaves a static site in build/web/site.
build_site() {
  # The pipe only overlaps the downloads with the build.
  {
    fetch_flash_attn
    use_web_tools
  } | build_project resass
  build_engine
  build_example
  step "Building the site"
  in_web vite build --logLevel warn >&2
}

# Sets $FIREFOX to Mozilla's own build, unless it names another. It needs the system's GTK 3.
use_firefox() {
  [[ -n ${FIREFOX:-} ]] || create_environment "$cache/firefox-157" firefox=157
  export FIREFOX=${FIREFOX:-$cache/firefox-157/bin/FirefoxApp/firefox}
}

# Sets $CHROMIUM to the other browser that runs the tests.
find_chromium() {
  local name
  for name in "${CHROMIUM:-}" chromium chromium-browser google-chrome; do
    CHROMIUM=$(command -v "$name") && export CHROMIUM && return
  done
  die "no Chromium found: install it (on Debian, apt install chromium), or name it in \$CHROMIUM"
}
