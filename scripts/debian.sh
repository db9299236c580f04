# shellcheck shell=bash
# Unpacks Debian packages of another release or processor into a folder. It keeps an apt state of its
# own, runs no script of any package, and needs no root.

# private_apt SUITE ARCHITECTURE ARG...
private_apt() {
    local state mirror
    # shellcheck disable=SC2153 # ./dev sets it.
    state=$(realpath -m "$BUILD/debian/$1-$2")
    local apt=(apt-get -qq -o Dir::State="$state" -o Dir::State::status="$state/status"
        -o Dir::Cache="$state" -o Dir::Etc::sourcelist="$state/sources.list"
        -o Dir::Etc::sourceparts="$state/none" -o APT::Architecture="$2"
        -o APT::Architectures="$2" -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true
        -o Acquire::Languages=none -o Acquire::Retries=3)
    if [[ ! -f $state/updated ]]; then
        # shellcheck disable=SC2016 # apt expands it
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        [[ $mirror ]] || die "apt knows no Debian mirror. Run apt-get update, on Debian"
        mkdir -p "$state"/{lists,archives}/partial "$state/none"
        touch "$state/status"
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" \
            >"$state/sources.list"
        "${apt[@]}" update --error-on=any
        touch "$state/updated"
    fi
    "${apt[@]}" "${@:3}"
}

# extract_packages FOLDER PACKAGE_FILE...
extract_packages() {
    mkdir -p "$1"
    # shellcheck disable=SC2016 # the inner shell expands them
    printf '%s\0' "${@:2}" | xargs -0 -n 1 -P "$(nproc)" sh -c 'dpkg-deb --fsys-tarfile "$1" |
        tar -x -C "$0" --keep-directory-symlink --no-same-owner \
            --exclude=./usr/share/doc --exclude=./usr/share/locale --exclude=./usr/share/man' "$1"
    rm "${@:2}"
}

# unpack_with_dependencies SUITE ARCHITECTURE FOLDER PACKAGE...
unpack_with_dependencies() {
    private_apt "$1" "$2" install --download-only --no-install-recommends -y "${@:4}"
    extract_packages "$3" "$BUILD/debian/$1-$2"/archives/*.deb
}

# unpack_alone SUITE ARCHITECTURE FOLDER PACKAGE...
unpack_alone() {
    local downloads build
    build=$(realpath -m "$BUILD")
    downloads=$(mktemp -d)
    private_apt "$1" "$2" check
    (cd "$downloads" && BUILD=$build private_apt "$1" "$2" download "${@:4}")
    extract_packages "$3" "$downloads"/*.deb
    rmdir "$downloads"
}

# kernel_package SUITE ARCHITECTURE: the cloud kernel, which needs no module to boot from NVMe.
kernel_package() {
    private_apt "$1" "$2" install --print-uris -y --no-install-recommends "linux-image-cloud-$2" |
        grep -oP '/\Klinux-image-\d[^_/]*(?=_)' | sed -n 's/%2b/+/g; 1p'
}
