# Checks the #include lines of the C files that it is given. `layers` lists folders, each of which
# may include only those before it. For tsort, it prints each include between two subfolders of one
# folder, which may go either way but must not form a cycle.

function layer_of(path,    parts) {
    split(path, parts, "/")
    return parts[1] == "sim" ? "sim/" parts[2] : parts[1]
}

function subfolder_of(path,    parts) {
    return split(path, parts, "/") > 3 && parts[1] == "sim" ? layer_of(path) "/" parts[3] : ""
}

function refuse(why) {
    print FILENAME ":" FNR ": error: " why | "cat >&2"
    failed = 1
}

BEGIN {
    for (i = split(layers, names, " "); i > 0; i--)
        rank[names[i]] = i
}

FNR == 1 && !(layer_of(FILENAME) in rank) {
    refuse(layer_of(FILENAME) "/ has no place among the Makefile's LAYERS")
}

/^[ \t]*#[ \t]*include[ \t]*["<](sim\/|.*\.\.\/)/ {
    split($0, quoted, /["<>]/)
    header = quoted[2]
    from = layer_of(FILENAME)
    to = layer_of(header)
    if (header ~ /\.\.\//)
        refuse("name " header " from the top of the tree")
    else if (from in rank && to in rank && rank[to] > rank[from])
        refuse(from "/ may not include " header ", which comes later in the Makefile's LAYERS")
    else if (from == to && subfolder_of(FILENAME) && subfolder_of(header))
        print subfolder_of(FILENAME), subfolder_of(header)
}

END { exit failed }
