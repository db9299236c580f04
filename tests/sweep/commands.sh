# shellcheck shell=bash
# What the rows of hosts.toml may call. test_hosts.py sets the variables.
set -Eeuo pipefail
# A failure ends any server too: the script has a process group of its own.
trap 'kill -- -$$' ERR

# check [OPTION...] COMMAND...: runs the host under plugprof. The test reads the status from a file.
check() {
    local status=0 options
    read -ra options <<<"$CHECK_OPTIONS"
    "$PLUGPROF" check --json "$HOME/verdict.json" "${options[@]}" "$@" || status=$?
    echo "$status" >"$HOME/status"
}

# serve COMMAND...: the same in the background, for a server. The row has to stop it.
serve() {
    check "$@" &
    server=$!
}

# await COMMAND...: repeats it until it succeeds, while the server runs.
await() {
    until "$@" >/dev/null 2>&1; do
        kill -0 "$server"
        sleep 0.1
    done
}

# plant [FLAG...]: builds the row's leaking plugin, as planted.so.
plant() {
    gcc -O2 -g -shared -fPIC -DTALLY="\"$HOME/tally\"" -o planted.so "$SOURCE" "$@"
}

# tone: writes half a second of sound to in.wav.
tone() {
    sox -n -r 48000 -b 16 in.wav synth 0.5 sine 440 vol 0.5
}
