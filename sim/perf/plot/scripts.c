#include "sim/perf/plot/scripts.h"

#include <string.h>

static const struct {
    const char *name, *text;
} scripts[] = {
#include "scripts.inc"
};

const char *script_text(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        if (strcmp(scripts[i].name, name) == 0)
            return scripts[i].text;
    die("plots/%s was not built in", name);
}
