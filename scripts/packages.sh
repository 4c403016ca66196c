# Finds what is missing and installs it through apt. Sourced by ./run and .ci/run.

needed=()
wanted=()
missing_names=()

# need PACKAGE NAME CHECK...: notes the package unless the check succeeds.
need() {
    "${@:3}" >/dev/null 2>&1 && return
    needed+=("$1")
    missing_names+=("$2")
}

# want PACKAGE CHECK...: the same for something that the work can do without.
want() {
    "${@:2}" >/dev/null 2>&1 || wanted+=("$1")
}

# has_header HEADER...: whether the compiler finds any of them.
has_header() {
    local header
    for header; do
        printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" | "${CXX:-c++}" -E -x c++ - && return
    done
    return 1
}

give_up() {
    echo "$1 Install these, then run this command again:" >&2
    local i
    for i in "${!needed[@]}"; do
        printf '  %-40s (Debian and Ubuntu: %s)\n' "${missing_names[i]}" "${needed[i]}" >&2
    done
    if command -v apt-get >/dev/null; then
        echo "As root: apt-get update && apt-get install ${needed[*]}" >&2
    fi
    exit 1
}

install_missing() {
    ((${#needed[@]} + ${#wanted[@]} > 0)) || return 0
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq) obstacle= package
    if ! command -v apt-get >/dev/null; then
        obstacle="This system has no apt."
    elif ((EUID != 0)); then
        apt=(sudo "${apt[@]}")
        command -v sudo >/dev/null || obstacle="Installing needs root, and there is no sudo."
    fi
    if [ -n "$obstacle" ]; then
        ((${#needed[@]} == 0)) || give_up "$obstacle"
        return 0
    fi

    echo "Installing with apt: ${needed[*]} ${wanted[*]}" >&2
    "${apt[@]}" update || true # one unreachable source should not stop the rest
    if ((${#needed[@]} > 0)); then
        "${apt[@]}" install -y --no-install-recommends "${needed[@]}" >/dev/null || give_up "apt failed."
    fi
    for package in "${wanted[@]}"; do
        "${apt[@]}" install -y --no-install-recommends "$package" >/dev/null || echo "Going on without $package." >&2
    done
}

# unpack FOLDER PACKAGE...: puts the packages, and what they lack here, into a folder. Installing would start their
# services.
unpack() {
    [ ! -d "$1" ] && command -v apt-get >/dev/null || return 0
    local draft=$1.draft file
    echo "Unpacking into $1: ${*:2}" >&2
    mkdir -p "$draft"
    (
        cd "$draft"
        { apt-get -s --no-install-recommends install "${@:2}" | awk '/^Inst/ { print $2 }'; } |
            xargs -r apt-get -qq -o APT::Sandbox::User="$(id -un)" download || exit
        for file in *.deb; do
            [ ! -e "$file" ] || { dpkg -x "$file" . && rm "$file"; } || exit
        done
    ) && mv "$draft" "$1" || echo "Going on without ${*:2}." >&2
}
