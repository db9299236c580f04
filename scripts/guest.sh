# shellcheck shell=bash
# Boots another Debian under emulation, with no network, and runs tests in it as an ordinary user.

# Each guest's Debian release, its processor, and the kernel settings that differ from Debian's.
declare -A GUESTS=(
    [stock]="trixie amd64 kernel.yama.ptrace_scope=1"
    [yama2]="trixie amd64 kernel.yama.ptrace_scope=2 kernel.perf_event_paranoid=2"
    [old]="bullseye amd64 kernel.perf_event_paranoid=2"
    [arm64]="bookworm arm64 kernel.perf_event_paranoid=1"
)
GUEST_PACKAGES=(base-files bash dash coreutils diffutils findutils grep sed mawk tar gzip mount
    util-linux procps libc-bin gcc g++ libc6-dev make binutils pkg-config python3 dpkg)

# Package scripts would have made these.
finish_root() {
    local root=$1 link
    mkdir -p "$root"/{proc,sys,dev,tmp,run} "$root"/var/lib/dpkg/{info,updates}
    touch "$root/var/lib/dpkg/status"
    printf '%s\n' root:x:0:0::/root:/bin/sh user:x:1000:1000::/tmp:/bin/sh >"$root/etc/passwd"
    printf '%s\n' root:x:0: user:x:1000: >"$root/etc/group"
    for link in cc:gcc c++:g++ awk:mawk; do
        ln -sf "${link#*:}" "$root/usr/bin/${link%:*}"
    done
    # A link to /lib/... would lead out of the folder when it serves as a sysroot.
    find "$root/usr/lib" -type l -lname '/*' -printf '%l\0%p\0' |
        while IFS= read -r -d '' target && IFS= read -r -d '' link; do
            ln -sfnr "$root$target" "$link"
        done
}

# make_root SUITE ARCHITECTURE FOLDER: FOLDER gets root/, its image disk.img, and the kernel.
make_root() {
    local suite=$1 architecture=$2 folder=$3 wanted=("${GUEST_PACKAGES[@]}") name
    say "Fetching Debian $suite for $architecture"
    rm -rf "$folder"
    for name in bin sbin lib lib64; do
        mkdir -p "$folder/root/usr/$name"
        ln -s "usr/$name" "$folder/root/$name"
    done
    # plugprof is compiled against this root too.
    [[ $architecture == amd64 ]] || mapfile -t -O "${#wanted[@]}" wanted < <(
        grep -oE '\S+-dev' <<<"${PACKAGES[build]}")
    unpack_with_dependencies "$suite" "$architecture" "$folder/root" "${wanted[@]}"
    # One release of pytest for all: it is plain Python.
    unpack_alone bookworm "$architecture" "$folder/root" \
        python3-{pytest,pluggy,iniconfig,packaging,attr,exceptiongroup,tomli}
    unpack_alone "$suite" "$architecture" "$folder/root" lv2-dev ladspa-sdk # for their headers
    unpack_alone "$suite" "$architecture" "$folder/kernel" "$(kernel_package "$1" "$2")"
    mv "$folder"/kernel/boot/vmlinuz-* "$folder/vmlinuz"
    rm -r "$folder/kernel"
    finish_root "$folder/root"
    compile_python "$architecture" "$folder/root"
    mke2fs -q -t ext4 -O ^has_journal -d "$folder/root" "$folder/disk.partial" 2G >/dev/null
    mv "$folder/disk.partial" "$folder/disk.img"
}

# Under emulation that would take a minute at every boot. The arm64 guest's Python is this machine's.
compile_python() {
    local root=$2 python=("$PYTHON") libraries=$2/usr/lib/x86_64-linux-gnu
    [[ $1 != amd64 ]] || python=(env "PYTHONHOME=$root/usr" "$libraries/ld-linux-x86-64.so.2"
        --library-path "$libraries" "$root/usr/bin/python3")
    "${python[@]}" -m compileall -qq -s "$root" -p / "$root"/usr/lib/python3* || true
}

# cross_build ROOT FOLDER: with clang, since Debian's cross gcc conflicts with gcc-multilib.
cross_build() {
    local root=$1 folder=$2
    cat >"$folder.ini" <<END
[binaries]
c = [$(command -v ccache >/dev/null && echo "'ccache', ")'clang', '--target=aarch64-linux-gnu', '--sysroot=$root']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '$root']
[properties]
sys_root = '$root'
run_with = ['qemu-aarch64', '-L', '$root']
pkg_config_libdir = '$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
    configure "$folder" --cross-file "$folder.ini" -Dwerror=true
    ninja -C "$folder" >"$folder/output" || die "$(cat "$folder/output")"
}

# The program was linked against this machine's libraries, so they go with it. The agent needs none.
bring_libraries() {
    local program programs=("$1"/bin/plugprof "$1"/lib/plugprof/check/cycle64) folder=$2
    mkdir "$folder"
    ldd "${programs[0]}" | grep -o '/\S*' | xargs cp -t "$folder"
    # The agent and older plugins need these, and they must fit that libc.
    cp /lib/x86_64-linux-gnu/lib{dl.so.2,pthread.so.0,rt.so.1,m.so.6} "$folder"
    for program in "${programs[@]}"; do
        patchelf --set-interpreter /work/libraries/ld-linux-x86-64.so.2 "$program"
        patchelf --force-rpath --set-rpath /work/libraries "$program"
    done
}

# pack_work ARCHITECTURE ROOT FOLDER: what the guest finds in /work.
pack_work() {
    local built=$BUILD work=$3 program log
    if [[ $1 == amd64 ]]; then
        log=$(build) || die "$log"
    else
        built=$BUILD/$1
        cross_build "$2" "$built"
    fi
    rm -rf "$work" && mkdir -p "$work"
    meson install -C "$built" --no-rebuild --quiet --destdir "$work/staged"
    program=$(find "$work/staged" -path '*/bin/plugprof')
    mv "${program%/bin/plugprof}" "$work/prefix"
    rm -r "$work/staged"
    if [[ $1 == amd64 ]]; then
        bring_libraries "$work/prefix" "$work/libraries"
    else
        packaging/build-deb.sh "$built" "$work" "$2" >/dev/null
    fi
    git ls-files -z --cached --others --exclude-standard tests examples include pytest.ini |
        xargs -0 cp --parents -t "$work"
}

# boot ARCHITECTURE FOLDER: the console is the standard output.
boot() {
    # With a thread for each x86 CPU, QEMU can miss the kernel's patches to its own code, which perf
    # events bring about. The guest then hangs at one of them.
    local machine=(qemu-system-x86_64 -cpu max -accel "tcg,thread=single") console=ttyS0
    if [[ $1 == arm64 ]]; then
        machine=(qemu-system-aarch64 -M virt -cpu "max,pauth-impdef=on,sve=off" -accel tcg)
        console=ttyAMA0
    fi
    timeout "${GUEST_SECONDS:-3600}" "${machine[@]}" -smp 2 -m 2G -nic none -no-reboot \
        -display none -monitor none -serial stdio -kernel "$2/vmlinuz" \
        -drive "file=$2/disk.img,format=raw,if=none,id=disk,snapshot=on" \
        -device nvme,drive=disk,serial=disk \
        -append "root=/dev/nvme0n1 rootwait rw console=$console loglevel=1 panic=-1 init=/init" </dev/null
}

# guest NAME [PYTEST ARG...]
guest() {
    local name=${1:-} suite architecture settings folder
    [[ $name && -v GUESTS[$name] ]] || die "Name one of these guests: ${!GUESTS[*]}"
    read -r suite architecture settings <<<"${GUESTS[$name]}"
    shift
    PATH+=:/usr/sbin:/sbin
    folder=$(realpath -m "$BUILD/guests/$suite-$architecture")
    [[ -f $folder/disk.img ]] || make_root "$suite" "$architecture" "$folder"

    pack_work "$architecture" "$folder/root" "$folder/work"
    printf 'export PLUGPROF_GUEST=%q\nSETTINGS=%q\nARGUMENTS=(%s)\n' "$name" "$settings" "${*@Q}" \
        >"$folder/work/order"
    tar -cf "$folder/work.tar" -C "$folder" work
    debugfs -w -f - "$folder/disk.img" >/dev/null 2>&1 <<END
rm work.tar
rm init
write "$folder/work.tar" work.tar
write tests/guest/init.sh init
END
    boot "$architecture" "$folder" | sed -u 's/\r$//' | tee "$folder/console" |
        sed -u '/^guest status/,$d'
    grep -qx 'guest status 0' "$folder/console" || die "The tests failed in the guest $name"
}
