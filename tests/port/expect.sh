# shellcheck shell=bash

failed=0
# expect PATTERN COMMAND...
expect() {
  local printed
  printed=$("${@:2}" 2>&1)
  [[ $printed =~ $1 ]] && echo "ok: ${*:2}" && return
  echo "FAILED: ${*:2} printed: $printed"
  # shellcheck disable=SC2034 # The caller exits with it.
  failed=1
}
