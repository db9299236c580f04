#!/bin/bash
# The first process of a guest that `./dev guest` boots. It runs the tests as an ordinary user, and
# prints their status for the machine outside.
export PATH=/usr/bin:/usr/sbin HOME=/tmp LC_ALL=C.UTF-8
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev 2>/dev/null
mkdir -p /dev/pts /dev/shm /work
mount -t devpts devpts /dev/pts
for folder in /dev/shm /tmp /work; do
    mount -t tmpfs tmpfs $folder
done
ln -s /proc/self/fd /dev/fd
ldconfig
tar -xf /work.tar -C /
chown -R user: /work
cd /work || exit

SETTINGS='' ARGUMENTS=()
# shellcheck source=/dev/null
source order
# shellcheck disable=SC2086 # one word for each setting
sysctl -qw $SETTINGS
# The root was unpacked without dpkg, which therefore knows none of the dependencies.
for package in *.deb; do
    [[ ! -f $package ]] || dpkg --force-depends --install "$package" >/dev/null 2>&1
done

echo "$(uname -srm), $(getconf GNU_LIBC_VERSION), $SETTINGS," \
    "clock source $(cat /sys/devices/system/clocksource/clocksource0/current_clocksource)"
((${#ARGUMENTS[@]})) || mapfile -t ARGUMENTS < <(
    sed -nE "s/^(all|([a-z0-9]+,)*$PLUGPROF_GUEST(,[a-z0-9]+)*) +//p" tests/guest/short-set.txt)
PLUGPROF_PREFIX=/work/prefix PLUGPROF_TEST_SECONDS=400 \
    setpriv --reuid=user --regid=user --clear-groups \
    python3 -m pytest -q --color=no --assert=plain "${ARGUMENTS[@]}" </dev/null 2>&1 | cat
echo "guest status ${PIPESTATUS[0]}"
sleep 0.2 # for the serial line
