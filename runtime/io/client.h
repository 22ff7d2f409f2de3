/*
 * The client-side file library of a role. It wraps another table of file operations. If set to, it
 * finishes short writes, and repeats lookups that were answered from a stale cache.
 */
#pragma once
#include "runtime/io/files.h"

struct file_client {
    struct files table;
    struct files *below;
    bool finishes_writes, revalidates;
};

void file_client_init(struct file_client *client, struct files *below, bool finishes_writes,
                      bool revalidates);
