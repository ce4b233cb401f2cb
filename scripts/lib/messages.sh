# shellcheck shell=bash
# What every script uses.

say() {
    echo "${0##*/}: $*" >&2
}

# Ends the script with the status that p2pbench gives to bad usage and bad input.
die() {
    say "$@"
    exit 2
}

has_program() {
    command -v "$1" >/dev/null
}

# Prints the comment at the top of the script and ends it, if the first argument asks for help.
offer_help() {
    [[ ${1:-} == -h || ${1:-} == --help ]] || return 0
    awk 'NR > 1 { if (!sub(/^# ?/, "")) exit; print }' "$0"
    exit 0
}
