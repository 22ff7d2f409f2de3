#!/bin/bash
# usage: fresh.sh FOLDER [ci]
# Proves the instructions on a Debian that holds nothing else, with the last commit. Needs root.
# An ordinary user clones, runs make demo, test and deb, and uses an installation; then a second
# root gets only the package. With `ci`, root runs .ci/run in a clone instead.
set -euo pipefail
export LC_ALL=C.UTF-8
mkdir -p "$1"
work=$(realpath "$1")
base=$work/base root=$work/root

# usage: inside USER SCRIPT
# The mounts and the processes end with the namespaces. chroot would forbid user namespaces.
inside() {
    printf '\n== %s: %s\n' "$1" "$2"
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$0" "$0" && cd "$0"
        mount -t proc proc proc
        mount -t sysfs -o ro sysfs sys
        mount -t tmpfs tmpfs dev/shm
        mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
        pivot_root . mnt && hash -r && umount --lazy /mnt
        env -i /sbin/runuser --login "$1" --command "set -e; $2"; exit' "$root" "$@" </dev/null
}

renew() {
    rm -rf --one-file-system "$root"
    cp -a "$base" "$root"
    cp /etc/hosts /etc/resolv.conf "$root/etc/"
    inside root 'useradd --create-home --shell /bin/bash user'
}

use_installation() {
    inside user "mkdir 'my work' && cd 'my work' && command -v ckptsim && ckptsim --version
        ckptsim run $1/share/ckptsim/scenarios/faults | tail -n 1 | grep ' 0 failed\$'
        ckptsim init first.yaml && ckptsim run first.yaml
        ckptsim plot first.yaml --out figures && test -s figures/timeline.png"
}

if [ ! -d "$base" ]; then
    debootstrap --variant=minbase "${SUITE:-bookworm}" "$base.new" >"$work/debootstrap.log"
    mv "$base.new" "$base"
fi

renew
if [ "${2-}" = ci ]; then
    git clone --quiet --no-local . "$root/root/ckptsim"
    inside root 'cd ckptsim && CI=true bash .ci/run'
    exit
fi

git clone --quiet --bare --no-local . "$root/srv/ckptsim.git"
inside root 'apt-get -qq update && apt-get -qq install --no-install-recommends git make sudo >/dev/null
    chown -R user /srv/ckptsim.git && echo "user ALL=NOPASSWD: ALL" >/etc/sudoers.d/user'
inside user 'git clone --quiet file:///srv/ckptsim.git && cd ckptsim && make demo'
inside user 'cd ckptsim && make test'
inside user 'cd ckptsim && make deb && make install PREFIX=~/.local && git diff --exit-code'
cp "$root"/home/user/ckptsim/build/ckptsim_*.deb "$work/ckptsim.deb"
inside user 'rm -rf ckptsim'
use_installation /home/user/.local

renew
cp "$work/ckptsim.deb" "$root/srv/"
inside root 'apt-get -qq update && apt-get -qq install /srv/ckptsim.deb >/dev/null'
use_installation /usr
echo "== passed on a fresh system"
