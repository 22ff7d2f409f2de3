#!/bin/sh
# usage: packages.sh name|install PACKAGE...
# Names the Debian packages that are missing, or installs them. It does nothing on other systems.
set -eu

action=$1
shift
command -v dpkg-query >/dev/null || exit 0

# dpkg-query fails if it has never heard of a package, which here only means that it is missing.
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
missing=
for package; do
    echo "$installed" | grep -Fqx "installed $package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$action" = name ]; then
    echo "These packages are missing. To install them: sudo apt-get install$missing" >&2
    exit 0
fi

sudo=
if [ "$(id -u)" -ne 0 ]; then
    sudo=sudo
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root: apt-get install$missing" >&2
        exit 1
    fi
fi
echo "Installing missing packages${sudo:+ through sudo} (INSTALL_PACKAGES=no turns this off):$missing"

apt_get() {
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        -o Acquire::Retries=3 -o Dpkg::Use-Pty=0 "$@"
}
# One unreachable source fails the update, though the install may not need it.
apt_get update || echo "apt-get update failed; trying the lists that are here" >&2
# shellcheck disable=SC2086
apt_get install --no-install-recommends $missing
