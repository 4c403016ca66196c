#!/usr/bin/env bash
# Installs Ozma, moves it, and builds and runs the search example against it: installed_library.sh BUILD
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --component program --prefix "$work/first" >/dev/null
mv "$work/first" "$work/prefix"

echo "It exports nothing of Ozma's but its interface."
if nm --dynamic --defined-only --demangle "$(find "$work/prefix" -name libozma-search.so)" | grep -E ' [A-Za-z] ozma::' |
    grep -vE ' ozma::(Job::|Result::|Error::|Source::|run\()'; then exit 1; fi

cmake -S "$work/prefix/share/ozma/search" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/build"
[ "$("$work/build/find-signals")" = "drift at 1420.012 MHz, +2.0 Hz/s" ]
