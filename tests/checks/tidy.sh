#!/bin/sh
# usage: tidy.sh CACHE FILE FLAG...
# Runs clang-tidy on a file, unless it passed before with the same text, headers, flags and checks.
# The key is content rather than time, so a rebase or another clone loses nothing.
set -eu

cache=$1 file=$2
shift 2
rule=$(${CC:-cc} "$@" -MM "$file")
inputs=$(echo "${rule#*:}" | tr -d "\\\\")
tool=$(stat -L -c '%s %Y' "$(command -v clang-tidy)")
# shellcheck disable=SC2086
key=$({ echo "$tool $file $*" && cat .clang-tidy $inputs; } | md5sum)
stamp=$cache/${key%% *}
[ ! -e "$stamp" ] || exit 0

echo "  TIDY  $file"
clang-tidy --quiet "$file" -- "$@" -fno-caret-diagnostics
mkdir -p "$cache"
: >"$stamp"
