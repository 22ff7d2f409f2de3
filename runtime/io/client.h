/*
 * The file library that a role stands on. It wraps a table whose writes may stop short and whose
 * lookups may come from a stale cache, and makes up for each if it is set to.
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
