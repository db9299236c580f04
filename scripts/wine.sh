# shellcheck shell=bash
# Fetches the newer of the two Wines that ./dev sweep runs.

# unpack_newer_wine: puts Debian 13's `wine` and `wineserver` into wine-trixie/bin, in the tests'
# cache. They run on the glibc that came with them.
unpack_newer_wine() {
    local root=${XDG_CACHE_HOME:-$HOME/.cache}/plugprof/wine-trixie libraries program
    [[ -e $root/bin || $(dpkg --print-architecture) != amd64 ]] && return
    say "Unpacking Debian 13's Wine into $root"
    unpack_alone trixie amd64 "$root" wine wine64 libwine libc6 libz-mingw-w64
    libraries=$root/usr/lib/x86_64-linux-gnu
    for program in "$root"/usr/lib/wine/{wine64,wineserver64}; do
        patchelf --force-rpath --set-rpath "$libraries" "$program"
        patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" "$program"
    done
    # The package's own script would make this copy, with the mark by which Wine knows its DLLs.
    cp "$root/usr/x86_64-w64-mingw32/lib/zlib1.dll" "$libraries/wine/x86_64-windows"
    printf 'Wine builtin DLL\0' |
        dd of="$libraries/wine/x86_64-windows/zlib1.dll" bs=1 seek=64 conv=notrunc status=none
    sed -i "s|=/usr/lib/wine/|=$root/usr/lib/wine/|" "$root"/usr/{bin/wine-stable,lib/wine/wineserver}
    mkdir "$root/bin"
    ln -s ../usr/bin/wine-stable "$root/bin/wine"
    ln -s ../usr/lib/wine/wineserver "$root/bin/wineserver"
}
