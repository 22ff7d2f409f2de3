/* The runtime's table of file operations, for its own readers, but unable to leave the folder. It
 * has only the operations that read. */
#pragma once
#include "runtime/io/files.h"
#include "sim/formats/folder.h"

struct confined {
    struct files table;
    struct folder *folder;
    struct files *real; /* made when a file is first opened */
    /* Calls absent what may not be read, so that one such file does not stop a scan of them all. */
    bool lenient;
    const strings *visible; /* unless NULL, all that a listing of the root shows */
};

struct confined confined_to(struct folder *folder);
void confined_close(struct confined *confined);

/* Turns the enum load_failure of a runtime reader, and its "path: cause", into a read_result. */
int restate_load_failure(int failure, const char *path, struct error *error);
