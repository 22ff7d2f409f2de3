#!/bin/sh
# usage: install.sh install|uninstall ROOT BUILD
# Both follow one list, so uninstall removes what install wrote and no file that a user added.
set -eu

action=$1 root=$2 build=$3

# usage: place MODE SOURCE PATH_UNDER_ROOT
place() {
    if [ "$action" = install ]; then
        install -D -m "$1" "$2" "$root/$3"
    else
        rm -f "$root/$3"
    fi
}

place 755 "$build/ckptsim" bin/ckptsim
place 644 runtime/include/ckptsim_plugin.h include/ckptsim_plugin.h
place 644 "$build/ckptsim.pc" share/pkgconfig/ckptsim.pc
place 644 "$build/ckptsim.1" share/man/man1/ckptsim.1
place 644 "$build/ckptsim.schema.json" share/ckptsim/ckptsim.schema.json
place 644 sim/package/completion.bash share/bash-completion/completions/ckptsim

find scenarios -type f ! -name '*.pyc' ! -name '*.so' | while IFS= read -r file; do
    if [ -x "$file" ]; then mode=755; else mode=644; fi
    place $mode "$file" "share/ckptsim/$file"
done
for file in *.md docs/*.md plots/figures/*.svg plots/figures/*.png; do
    [ ! -f "$file" ] || place 644 "$file" "share/doc/ckptsim/$file"
done

if [ "$action" = uninstall ]; then
    for folder in "$root/share/ckptsim" "$root/share/doc/ckptsim"; do
        [ ! -d "$folder" ] || find "$folder" -type d -empty -delete
    done
fi
