#!/usr/bin/env bash
# Installs the library, moves it, and builds and runs the examples against it: installed_library.sh SOURCE BUILD
set -euo pipefail
source=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$2" --component library --prefix "$work/first"
mv "$work/first" "$work/prefix"
library=$(find "$work/prefix" -name libozma-fft.so)

echo "It needs OpenCL and the language's own libraries, and exports only its interface."
if readelf --dynamic "$library" | grep NEEDED | grep -vE 'libOpenCL|libstdc\+\+|libc\+\+|libgcc_s|lib(c|m|dl|pthread|[a-z]+san)\.so|ld-linux'; then exit 1; fi
if nm --dynamic --defined-only "$library" | grep -v ' ozma_fft_'; then exit 1; fi

cmake -S "$source/examples/fft" -B "$work/build" -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CXX_STANDARD=14
cmake --build "$work/build"
"$work/build/find-tones" | grep -x "Tones in bins $(seq -s ' ' 0 1000 11000)"

read -ra flags <<<"${LDFLAGS:-} $(PKG_CONFIG_PATH=$(dirname "$library")/pkgconfig pkg-config --cflags --libs ozma-fft)"
cc -std=c99 -Wall -Wextra -Wpedantic -Werror "$source/examples/fft/round_trip.c" "${flags[@]}" -lm -o "$work/round-trip"
LD_LIBRARY_PATH=$(dirname "$library"):${LD_LIBRARY_PATH:-} "$work/round-trip" | grep -x "0 of 2048 points changed"

echo "It can be configured with nothing else that Ozma needs."
cmake -S "$source" -B "$work/alone" -DOZMA_FFT_ONLY=ON --no-warn-unused-cli \
    -DCMAKE_DISABLE_FIND_PACKAGE_{Boost,fmt,HDF5,nlohmann_json,PkgConfig,CLI11,yaml-cpp}=ON
