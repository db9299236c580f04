# shellcheck shell=bash
# Runs the libFuzzer targets in tests/fuzz. What they learn is kept in the build folder.

# fuzz_one NAME SECONDS
fuzz_one() {
    local name=$1 folder=$BUILD/fuzz
    local corpus=("$folder/corpus/$name") log=$folder/$name.log
    local limits=(-max_total_time="$2" -len_control=10 -timeout=20 -rss_limit_mb=2048)
    # With FUZZ_RUNS, every run tries the same inputs.
    if [[ -n ${FUZZ_RUNS:-} ]]; then
        limits+=(-seed=1 -runs="$FUZZ_RUNS")
        rm -rf "${corpus[0]}"
    fi
    mkdir -p "${corpus[0]}"
    [[ ! -d tests/fuzz/seeds/$name ]] || corpus+=("tests/fuzz/seeds/$name")

    if ! G_SLICE=always-malloc G_DEBUG=fatal-criticals UBSAN_OPTIONS=halt_on_error=1 \
        "$folder/tests/fuzz_$name" "${limits[@]}" -artifact_prefix="$folder/$name-" \
        "${corpus[@]}" >"$log" 2>&1; then
        tail -n 60 "$log"
        die "fuzz_$name found a fault. To see it again: $folder/tests/fuzz_$name $folder/$name-*"
    fi
    say "fuzz_$name found nothing: $(grep DONE "$log" | tr -s '\t ' ' ')"
}

fuzz() {
    local seconds=${1:-60} names=("${@:2}") name
    [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "'$seconds' is not a number of seconds"
    if ((${#names[@]} == 0)); then
        mapfile -t names < <(basename -s .c tests/fuzz/fuzz_*.c | cut -d _ -f 2-)
    fi
    CC=clang configure "$BUILD/fuzz" -Db_sanitize=address,undefined -Db_lundef=false \
        -Doptimization=1 -Dc_args=-fsanitize=fuzzer-no-link
    ninja -C "$BUILD/fuzz" "${names[@]/#/tests/fuzz_}"
    for name in "${names[@]}"; do
        fuzz_one "$name" "$seconds"
    done
}
