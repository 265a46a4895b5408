# scripts/package builds this. The versions are those of scripts/environment.txt.
package:
  name: resass
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  skip: not (linux and x86_64)
  script:
    env:
      RESASS_CCACHE: ${{ env.get("RESASS_CCACHE", default="") }}
    content: |
      if [ -n "${RESASS_CCACHE:-}" ]; then
        export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$RESASS_CCACHE CCACHE_COMPILERCHECK=content
        export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      fi
      cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX" \
        -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_UNITY_BUILD=ON -DBUILD_TESTING=OFF \
        -DPython3_EXECUTABLE="$PREFIX/bin/python" -DRESASS_TOOLCHAIN_PTXAS=ptxas
      cmake --build build --parallel "$CPU_COUNT"
      cmake --install build --strip

requirements:
  build:
    - gxx_linux-64 14.*
    - sysroot_linux-64 2.28.*
    - ccache
    - cmake >=3.25
    - ninja
  host:
    - cli11 2.7.*
    - cuda-cudart-dev_linux-64 13.0.*
    - cuda-driver-dev_linux-64 13.0.*
    - libarchive 3.8.* lgpl*
    - libz3 5.1.*
    - llvmdev 21.1.8.*
    - lz4-c
    - mlir 21.1.8.*
    - nlohmann_json 3.12.*
    - openssl 3.*
    - python 3.12.*
    - zlib
    - zstd
  run:
    - cuda-nvcc-tools 13.0.88.*
    - libllvm21 21.1.8.*
    - libmlir21 21.1.8.*
    - libz3 5.1.*
    - python
  ignore_run_exports:
    from_package:
      - cuda-cudart-dev_linux-64
      - cuda-driver-dev_linux-64

tests:
  - python:
      imports:
        - resass.runtime
      pip_check: false
  - script:
      - for program in resass resass-exec resass-opt resass-replay resass-study; do $program --version; done

about:
  summary: Lifts NVIDIA GPU binaries and rebuilds them for newer hardware
  license: Apache-2.0
  license_file:
    - LICENSE.txt
    - tools/resass-study/THIRD-PARTY.txt
