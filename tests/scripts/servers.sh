# shellcheck shell=bash
# For tests that start servers. Sourcing it starts the test again in a network namespace of its own,
# which has only loopback, and sets `build` from the test's first argument.

# need PROGRAM...: ends the test with status 77, as skipped, without root or one of the programs.
need() {
    ((EUID == 0)) && type "$@" >/dev/null && return
    echo "skipped: needs root and $*"
    exit 77
}

build=$(realpath "${1:?usage: $0 BUILD-FOLDER}")
if [[ ${2-} != --isolated ]]; then
    need unshare ip
    exec unshare --net "$0" "$build" --isolated
fi
# shellcheck source=tests/scripts/expect.sh
source "$(dirname "${BASH_SOURCE[0]}")/expect.sh"
ip link set lo up

servers=()

# Each server may need those that were started before it, also to stop.
stop_servers() {
    local status=$? index
    ((status == 0 || ${#servers[@]} == 0)) || tail -n 15 "$scratch"/*.log >&2
    for ((index = ${#servers[@]} - 1; index >= 0; index--)); do
        kill "${servers[index]}" || true
        wait "${servers[index]}" || true
    done
    rm -rf "$scratch"
}
trap stop_servers EXIT

# start_server NAME COMMAND...: its output goes to NAME.log.
start_server() {
    "${@:2}" >"$scratch/$1.log" 2>&1 &
    servers+=($!)
}
