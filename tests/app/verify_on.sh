#!/usr/bin/env bash
# verify_on.sh default|intel|small SOURCE BUILD: 'ozma verify' on the best device, on Intel's runtime for CPUs, or on
# the imitated small GPU. On that, it must also launch every kernel but those of NVIDIA's probe and of 'ozma spectra'.
set -euo pipefail
source=$2 build=$3
intel=$build/intel-runtime/lib/libintelocl.so # from .ci/run
export OZMA_CACHE_DIR=

case $1 in
default)
    "$build/ozma" verify --max-size 64
    ;;
intel)
    [ -e "$intel" ] || { echo "SKIPPED: no Intel runtime" && exit; }
    OCL_ICD_VENDORS=$intel "$build/ozma" verify --max-size 32K
    ;;
small)
    [ ! -e "$intel" ] || export OCL_ICD_VENDORS=$intel # which compiles faster than PoCL
    record=$(LD_PRELOAD=$build/tests/libozma-imitated-gpu.so OZMA_IMITATE=small "$build/ozma" verify --max-size 1K --json) ||
        { echo "$record" && exit 1; }
    mapfile -t kernels < <(find "$source/kernels" -name '*.cl' ! -name probe_local_memory.cl ! -name add_row.cl -exec cat {} + |
        sed 's#//.*##' | tr '\n' ' ' | grep -oP '(\bkernel|_KERNEL)\b[^;{#]*?\bvoid +\K\w+' | sort -u)
    ((${#kernels[@]} > 30)) || { echo "Only these kernels were found: ${kernels[*]}" && exit 1; }
    status=0
    for kernel in "${kernels[@]}"; do
        [[ $record == *\"$kernel\":* ]] || { echo "No job of app/verify/search_checks.cpp launches $kernel." && status=1; }
    done
    exit $status
    ;;
esac
