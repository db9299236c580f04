#!/usr/bin/env bash
# build-deb.sh BUILD_FOLDER OUTPUT_FOLDER [SYSROOT]: packs a finished build as a .deb, and prints
# its path. SYSROOT is that of a cross build for arm64.
# An installation can be moved, so the build's own prefix does not matter.
set -euo pipefail
umask 022

# Whoever builds the package, found much as Debian's own tools do it.
maintainer() {
    local name address
    name=${DEBFULLNAME:-$(git config user.name 2>/dev/null || id -un)}
    address=${DEBEMAIL:-${EMAIL:-$(git config user.email 2>/dev/null || echo "$(id -un)@$HOSTNAME")}}
    [[ $address == *'<'* ]] && echo "$address" || echo "$name <$address>"
}

maintainer=$(maintainer)
build=$(realpath "$1")
output=$(realpath "$2")
sysroot=${3:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# dpkg-shlibdeps expects the layout of a source package.
root=debian/plugprof
mkdir -p "$root/DEBIAN"
touch debian/control

meson install -C "$build" --no-rebuild --quiet --strip --destdir "$work/installed"
program=$(find installed -path '*/bin/plugprof')
mv "${program%/bin/plugprof}" "$root/usr"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
find "$root/usr/lib" -type f -name '*.so*' -exec chmod 644 {} +

# The 32-bit libraries need only the libc that a 32-bit host has loaded already.
binaries=()
while IFS= read -r -d '' file; do
    if [[ $(readelf --file-header "$file" 2>/dev/null) == *ELF64* ]]; then
        binaries+=("$file")
    fi
done < <(find "$root/usr/bin" "$root/usr/lib" -type f -print0)

architecture=$(dpkg --print-architecture) run=()
if [[ $sysroot ]]; then
    # dpkg has no record of the sysroot. The same sonames belong to the same packages here.
    architecture=arm64 run=(qemu-aarch64 -L "$sysroot")
    depends=$(readelf --dynamic "${binaries[0]}" | grep -oP 'Shared library: \[\Klib[^]]+' |
        sed 's,^,*/x86_64-linux-gnu/,' | xargs dpkg --search | cut -d : -f 1 | sort -u | paste -sd ,)
else
    depends=$(dpkg-shlibdeps --warnings=0 -O -l"$root/usr/lib/plugprof" "${binaries[@]}")
fi

version=$("${run[@]}" "$root/usr/bin/plugprof" --version | cut -d ' ' -f 2)
cat >"$root/usr/share/doc/plugprof/changelog" <<END
plugprof ($version) unstable; urgency=medium

  * Built from the source of plugprof $version.

 -- $maintainer  $(date --rfc-email --date="@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
END
gzip -9n "$root"/usr/share/man/man1/* "$root/usr/share/doc/plugprof/changelog"

cat >"$root/DEBIAN/control" <<END
Package: plugprof
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Suggests: libc6-dbg, wine, llvm
Built-Using: $(dpkg-query -W -f '${source:Package} (= ${source:Version})' libiberty-dev)
Section: devel
Priority: optional
Description: profiler and leak checker for plugins
 Says where a plugin's time and memory go, and what it leaves behind when it
 is unloaded, in a host that cannot be changed and tolerates no signals.
END
[[ $architecture != amd64 ]] || echo "Recommends: libc6-i386" >>"$root/DEBIAN/control"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=$output/plugprof_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
