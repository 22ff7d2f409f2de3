#!/bin/sh
# usage: deb.sh BUILD VERSION
# Packs what make install would put under /usr. It needs no root.
set -eu
umask 022

build=$1 version=$2
architecture=$(dpkg --print-architecture)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/ckptsim

sim/package/install.sh install "$root/usr" "$build"
strip --remove-section=.comment "$root/usr/bin/ckptsim"
gzip -9n "$root/usr/share/man/man1/ckptsim.1"

# dpkg-shlibdeps insists on a control file, though it needs nothing from it.
: >"$work/debian/control"
mkdir "$root/DEBIAN"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/ckptsim")

# libhdf5 is loaded on demand, so dpkg-shlibdeps does not see it.
cat >"$root/DEBIAN/control" <<END
Package: ckptsim
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-ckptsim} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${libraries#*=}, libhdf5-103-1 | libhdf5-310
Recommends: gnuplot-nox | gnuplot, fonts-dejavu-core, python3
Suggests: fio
Section: devel
Priority: optional
Description: checkpoint and resume simulator for distributed training
 Runs a training job as real processes on one host, kills them, damages their
 checkpoints and judges each resume. It also crash-tests real training commands
 and inspects checkpoint folders.
END
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)

package=$build/ckptsim_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$root" "$package" >/dev/null
echo "  DEB   $package"
