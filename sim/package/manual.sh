#!/bin/sh
# usage: manual.sh PROGRAM <TEMPLATE
# Prints the manual page. @COMMANDS@ becomes a section for each command, made from its --help.
set -eu

program=$1
version=$("$program" --version)

as_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/`/\\(ga/g' | awk '
        NR == 1 { print ".SS " $3; sub(/^usage: /, ""); print ".B " $0; next }
        $0 == "options:" { in_options = 1; next }
        $0 == "" { in_options = 0; print ".PP"; next }
        in_options {
            match($0, /^  (\\-., )?[^ ]+ /)
            name = substr($0, 3, RLENGTH - 3)
            rest = substr($0, RLENGTH + 1)
            value = substr(rest, 1, index(rest, " ") - 1)
            sub(/^[^ ]* +/, "", rest)
            print ".TP\n\\fB" name "\\fR" (value ? " \\fI" value "\\fR" : "") "\n\\&" rest
            next
        }
        /^ / { print ".nf\n\\&" $0 "\n.fi"; next }
        { print "\\&" $0 }'
}

while IFS= read -r line; do
    if [ "$line" = @COMMANDS@ ]; then
        for command in $("$program" --help | sed -En 's/^  ([a-z-]+) .*/\1/p'); do
            "$program" "$command" --help | as_roff
        done
    else
        printf '%s\n' "$line"
    fi
done | sed "s/@VERSION@/$version/"
