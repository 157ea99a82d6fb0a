#!/usr/bin/env bash
# usage: abi.sh check LIBRARY    fail unless the library still offers the stored interface
#        abi.sh store LIBRARY    store the library's interface
set -euo pipefail
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# Only the types that the public headers define are part of the interface.
describe() {
    cp "$here"/../../{prof,prof_test}.h "$scratch"
    abidw --headers-dir "$scratch" --drop-private-types --exported-interfaces-only --no-corpus-path \
        --no-comp-dir-path --no-show-locs --short-locs --no-elf-needed --no-architecture --type-id-style hash "$1"
}

case $1 in
store)
    describe "$2" >"$here/libprof.abi"
    ;;
check)
    now=$scratch/now.abi
    describe "$2" >"$now"
    grep -q "name='heap_interval'" "$now" || { echo "$2 has no debug information to compare" >&2; exit 1; }
    abidiff --no-added-syms --no-default-suppression "$here/libprof.abi" "$now"
    ;;
*)
    sed -n '2,3s/^# //p' "$0" >&2
    exit 2
    ;;
esac
