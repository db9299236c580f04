# shellcheck shell=bash
# Fetches what ./dev foreign runs.

# unpack_newest_python FOLDER: makes FOLDER/python the newest CPython of Debian unstable, with its
# tests, which conda-forge leaves out. It runs on the glibc that came with it.
unpack_newest_python() {
    local root name program libraries
    root=$(realpath -m "$1")
    [[ -e $root/python ]] && return
    name=$(private_apt sid "$(dpkg --print-architecture)" install --print-uris -y \
        --no-install-recommends '^libpython3\.[0-9]+-testsuite$' |
        grep -oP ' lib\Kpython3\.\d+(?=-testsuite_)' | sort -V | tail -1)
    say "Unpacking $name into $1"
    unpack_with_dependencies sid "$(dpkg --print-architecture)" "$root" "$name" "lib$name-testsuite"
    program=$root/usr/bin/$name
    libraries=$root/usr/lib/$(gcc -print-multiarch)
    # Unlike a variable, an RPATH does not reach the other programs that the tests start.
    patchelf --force-rpath --set-rpath "$libraries" "$program"
    patchelf --set-interpreter "$libraries/$(basename "$(patchelf --print-interpreter "$program")")" \
        "$program"
    "$program" -m compileall -qq -j 0 -x /test/ "$root/usr/lib/$name"
    ln -s "usr/bin/$name" "$root/python"
}
