#!/bin/sh
# Stands in for `resass convert`, and copies ready/SYMBOL. Files beside it make it wait or fail.
here=$(dirname "$0")
for word; do
  case $word in
  --kernel=*) symbol=${word#*=} ;;
  --output=*) output=${word#*=} ;;
  esac
done
echo "$$ $PPID $symbol $*" >>"$here/calls"
while [ -e "$here/hold" ]; do sleep 0.02; done
if [ -e "$here/complaint" ]; then
  cat "$here/complaint" >&2
  exit 2
elif [ ! -d "$here/ready/$symbol" ]; then
  echo "resass: declined [dropout]: random numbers reach a product" >&2
  exit 3
fi
cp "$here/ready/$symbol"/* "$(dirname "$output")"
