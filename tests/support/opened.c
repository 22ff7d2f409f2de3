#include "tests/support/opened.h"

#include "tests/support/test.h"

enum read_result opened_read(const char *path, struct opened *opened)
{
    struct error error;
    *opened = (struct opened){0};
    REQUIRE(folder_open(&opened->folder, path, &error) == 0);
    return contents_read(&opened->folder, &opened->contents);
}

struct comparison opened_compare(struct opened *first, struct opened *second, double tolerance)
{
    return parts_compare(&first->folder, &first->contents.parts, &second->folder,
                         &second->contents.parts, tolerance);
}

void opened_close(struct opened *opened)
{
    contents_free(&opened->contents);
    folder_close(&opened->folder);
}
