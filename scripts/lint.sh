# shellcheck shell=bash
# Every linter, over the whole tree or over the files that are named.

# matching REGEX: those of `files` that match, each ended by a NUL.
matching() {
    printf '%s\0' "${files[@]}" | grep -zE "$1" || true
}

tidy_built_sources() {
    # clang-tidy's compiler is clang, so this is also the -Werror check with clang.
    matching '^(src|tests/(unit|fuzz|tools))/.*\.c$' | { grep -zv /aarch64/ || true; } |
        xargs -0 -r -n 4 -P "$(nproc)" clang-tidy --quiet -p "$BUILD/lint" \
            --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-ignored-optimization-argument
}

tidy_aarch64_sources() {
    local flags
    read -ra flags < <(pkg-config --cflags glib-2.0)
    matching '^src/arch/aarch64/.*\.c$' |
        xargs -0 -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- --target=aarch64-linux-gnu \
            -isystem /usr/aarch64-linux-gnu/include -D_GNU_SOURCE -Isrc "${flags[@]/#-I/-isystem}"
}

# tidy_standalone_sources SUFFIX FLAG...: those that Meson does not build. Those are left out that
# need the headers of a host that is not installed for the linters.
tidy_standalone_sources() {
    matching "^(tests/(programs|specimens|workloads|stress|sweep)|examples|bench)/.*\\.$1\$" |
        { grep -zvE '/(jni_plugin\.c|v8_addon\.cpp|references/(addon|element|jni)\.c|(planted|windows)/.*)$' || true; } |
        xargs -0 -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- "${@:2}" -DMUTEX_FIXED \
            -Itests/specimens -Itests/programs -Iinclude -isystem /usr/lib/llvm-14/include \
            -isystem /usr/include/apr-1.0 \
            -isystem "$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')"
}

# tidy_windows_sources SUFFIX FLAG...: the tests' programs that MinGW builds.
tidy_windows_sources() {
    local runtime
    runtime=$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)")
    matching "^tests/programs/windows/.*\\.$1\$" |
        xargs -0 -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- --target=x86_64-w64-mingw32 "${@:2}" \
            -Itests/specimens -Itests/programs -stdlib++-isystem "$runtime/include/c++" \
            -stdlib++-isystem "$runtime/include/c++/x86_64-w64-mingw32" -Wno-unused-command-line-argument
}

lint_c() {
    [[ -n $(matching '\.(c|cpp)$' | tr -d '\0') ]] || return 0
    CC=clang configure "$BUILD/lint" -Dwerror=true
    ninja -C "$BUILD/lint" all unit-tests >"$BUILD/lint/output" ||
        { cat "$BUILD/lint/output" && return 1; }
    local failed=0
    {
        tidy_built_sources || failed=1
        tidy_aarch64_sources || failed=1
        tidy_standalone_sources c -D_GNU_SOURCE= || failed=1
        tidy_standalone_sources cpp -std=gnu++17 -fsized-deallocation || failed=1
        tidy_windows_sources c || failed=1
        tidy_windows_sources cpp -std=gnu++17 -fms-extensions || failed=1
    } 2> >(grep -v ' generated\.$' >&2)
    return "$failed"
}

lint_javascript() {
    [[ -n $(matching '\.m?js$' | tr -d '\0') ]] || return 0
    need_npm_packages
    npm run --silent lint
}

lint() {
    local files=("$@") failed=0
    (($#)) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
    matching '\.(c|h|cpp)$' | xargs -0 -r clang-format --dry-run --Werror || failed=1
    matching '\.py$' | xargs -0 -r "$PYTHON" -m flake8 || failed=1
    matching '^(dev|\.ci/run)$|\.(sh|bash)$' | xargs -0 -r shellcheck -x || failed=1
    lint_javascript || failed=1
    lint_c || failed=1
    ((failed == 0)) || die "The linters found faults. 'clang-format -i FILE' mends formatting."
    say "No lint"
}
