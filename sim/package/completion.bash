# Bash completion for ckptsim. It reads the program's own help, so it knows every command and option.

# Prints "SPELLING PLACEHOLDER" for each way to write each option of a command.
_ckptsim_options() {
    "$1" "$2" --help 2>/dev/null |
        sed -En '/^options:/,/^$/{
            s/^  (-.), (--[^ ]+) ([^ ]*).*/\1 \3\n\2 \3/p
            s/^  (--[^ ]+) ([^ ]*).*/\1 \2/p
        }'
}

_ckptsim() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} choices i
    COMPREPLY=()
    # What follows -- is the user's own command.
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] && return
    done
    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$program" --help | sed -En 's/^  ([a-z-]+) .*/\1/p')"
    elif [[ $word == -* ]]; then
        choices=$(_ckptsim_options "$program" "$command" | cut -d' ' -f1)
    else
        choices=$(_ckptsim_options "$program" "$command" | awk -v o="$previous" '$1 == o {print $2}')
        [[ $choices ]] ||
            choices=$("$program" "$command" --help 2>/dev/null | sed -En '1s/.* \[([a-z|]+)\]$/\1/p')
        # Anything but a list of words, such as a|b|c, is left to the completion of file names.
        [[ $choices == *'|'* ]] || return 0
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices//|/ }" -- "$word")
}

complete -o default -F _ckptsim ckptsim
