# shellcheck shell=bash
# Assertions for the tests of scripts and packages. A test stops at its first failure.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    printf '%s\n' "${output:-}" "FAILED at line ${BASH_LINENO[-2]} of $0: $*" >&2
    exit 1
}

# expect_status STATUS COMMAND...: leaves what it printed in `output`.
expect_status() {
    local status=0
    output=$("${@:2}" 2>&1) || status=$?
    ((status == $1)) || fail "${*:2} exited with status $status, not $1"
}

# expect_output EXTENDED-REGEX: matches a line of `output`.
expect_output() {
    grep -Eq -- "$1" <<<"$output" || fail "no line matches: $1"
}

# await COMMAND...: repeats it until it succeeds, and leaves what it printed in `output`.
await() {
    local deadline=$((SECONDS + 120))
    until output=$("$@" 2>&1); do
        ((SECONDS < deadline)) || fail "waited in vain for: $*"
        sleep 0.2
    done
}

# mock NAME BODY: writes a bash script into mocks/.
mock() {
    mkdir -p mocks
    printf '#!%s\n%s\n' "$BASH" "$2" >"mocks/$1"
    chmod +x "mocks/$1"
}

# bare COMMAND...: runs it with only the mocks, bash, awk and coreutils on the PATH.
bare() {
    if [[ ! -d bare ]]; then
        mkdir bare
        local name
        for name in awk bash cat date dirname head ln ls mkdir mv realpath rm sleep tee timeout uname; do
            ln -s "$(type -P $name)" bare/
        done
    fi
    PATH=$scratch/mocks:$scratch/bare "$@"
}

# simulate NODE: later runs of p2pbench-sim see that node.
simulate() {
    export P2PBENCH_SIM_NODE=$root/tests/nodes/$1.json
}
