# shellcheck shell=bash
# The Debian packages that each job needs, and their installation.

declare -A PACKAGES=(
    [build]="gcc g++ gcc-multilib g++-multilib make meson ninja-build pkg-config libglib2.0-dev
        libdw-dev libelf-dev libzstd-dev zlib1g-dev libdeflate-dev libjansson-dev libiberty-dev
        libprotobuf-c-dev protobuf-c-compiler libncurses-dev libcapstone-dev"
    [test]="python3-pytest python3-pytest-xdist binutils clang libclang-rt-dev cmake gdb git dwz
        valgrind sqlite3 llvm-14-dev libvulkan-dev mesa-vulkan-drivers libjemalloc2 musl-tools
        libgoogle-perftools-dev google-perftools util-linux mount procps dpkg-dev man-db zsh tmux
        nodejs npm chromium-headless-shell firefox-esr
        golang-go mono-runtime mono-mcs default-jdk-headless
        softhsm2 libjemalloc-dev libmimalloc-dev libapr1-dev python3-dev php-cli ruby lv2-dev
        ladspa-sdk gstreamer1.0-tools libgstreamer1.0-dev liblzf1
        wine wine64 g++-mingw-w64-x86-64-win32 lld llvm"
    [lint]="clang clang-format clang-tidy flake8 shellcheck git nodejs npm libc6-dev-arm64-cross
        libapr1-dev python3-dev lv2-dev ladspa-sdk libgoogle-perftools-dev llvm-14-dev
        libvulkan-dev g++-mingw-w64-x86-64-win32 libjack-jackd2-dev"
    [fuzz]="clang libclang-rt-dev"
    [bench]="heaptrack google-perftools libgoogle-perftools-dev valgrind linux-perf sqlite3 clang
        llvm-14-dev nodejs npm chromium python3-pytest uftrace libapr1-dev"
    [guest]="qemu-system-x86 qemu-system-arm qemu-user e2fsprogs patchelf clang git dpkg-dev
        binutils-aarch64-linux-gnu debian-archive-keyring"
    [sweep]="python3-pytest python3-pytest-xdist lilv-utils swh-lv2 mda-lv2 dragonfly-reverb-lv2
        ladspa-sdk swh-plugins libvulkan-dev mesa-vulkan-drivers gstreamer1.0-tools
        gstreamer1.0-plugins-base lua5.4 lua-lpeg lua-cjson lua-filesystem valgrind curl
        python3-dev python3-numpy ruby ruby-dev perl php-cli php-dev default-jdk-headless
        libxerial-sqlite-jdbc-java r-base-core tcl tcl-dev tdom libsqlite3-tcl gawk bash-builtins zsh
        libpq5 libxslt1.1 mariadb-server-core mariadb-client-core sqlite3 libsqlite3-dev
        libsqlite3-mod-csvtable libsqlite3-mod-impexp libjemalloc2 liblzf1 libpcre2-dev apache2-bin
        libaprutil1-dev ffmpeg frei0r-plugins libgstreamer1.0-dev qml-qt6 qt6-base-dev
        qt6-qpa-plugins qml6-module-qtquick qml6-module-qtquick-window
        qml6-module-qtqml-workerscript libgdk-pixbuf2.0-bin libgdk-pixbuf-2.0-dev librsvg2-common
        pamtester libpam0g-dev libnss-myhostname openssl libssl-dev vulkan-tools lv2-dev sox
        libsox-fmt-base alsa-utils libasound2-dev libasound2-plugins nodejs patchelf
        wine wine64 g++-mingw-w64-x86-64-win32 llvm debian-archive-keyring ardour csound jackd2
        libjack-jackd2-dev xvfb calf-plugins x42-plugins dpf-plugins lsp-plugins-lv2
        lsp-plugins-ladspa lsp-plugins-vst lsp-plugins-jack"
    [foreign]="python3-pytest python3-pytest-xdist stress-ng patchelf debian-archive-keyring"
    [package]="dpkg-dev"
)

is_installed() {
    # Node.js often comes from elsewhere, and Debian's would conflict with it.
    case $1 in
    nodejs) command -v node >/dev/null ;;
    npm) command -v npm >/dev/null ;;
    *) [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]] ;;
    esac
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    if ((EUID != 0)); then
        # Asks for a password only when someone is there to type it.
        command -v sudo >/dev/null && { [[ -t 0 ]] || sudo -n true 2>/dev/null; } || return 1
        apt=(sudo "${apt[@]}")
    fi
    say "Installing $*"
    "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# need_packages JOB...: installs what is missing. Where it cannot, it names the packages and goes
# on, since their contents may be there under other names.
need_packages() {
    local job package wanted=() missing=()
    for job; do
        read -r -d '' -a wanted <<<"${PACKAGES[$job]}" || true
        if ! command -v dpkg-query >/dev/null; then
            say "For '$job' you need your system's equivalents of Debian's ${wanted[*]}"
            continue
        fi
        for package in "${wanted[@]}"; do
            is_installed "$package" || missing+=("$package")
        done
    done
    ((${#missing[@]} == 0)) || apt_install "${missing[@]}" ||
        say "Packages are missing. As root, run: apt-get install ${missing[*]}"
}

need_npm_packages() {
    if [[ ! node_modules/.package-lock.json -nt package-lock.json ]]; then
        say "Installing the npm packages"
        npm ci --no-audit --no-fund --ignore-scripts --loglevel=error ||
            say "The npm packages are missing, and with them the page's tests. Run: npm ci"
    fi
}
