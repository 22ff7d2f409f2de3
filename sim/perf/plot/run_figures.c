#include "sim/perf/plot/run_figures.h"

#include <inttypes.h>

#include "runtime/protocol/paths.h"

enum { NOTE_BYTES = 125 }; /* about what fits on a line */

void run_captions(struct figure *figure, const struct run *run, const char *what)
{
    const struct scenario *scenario = run->scenario;
    figure_set_text(figure, "heading", "%s: %s%s%s, seed %" PRId64, what,
                    path_last_name(scenario->path), scenario->cell ? " " : "",
                    scenario->cell ? scenario->cell : "", run->seed);
    const char *note = scenario->description;
    int length = (int)strnlen(note, NOTE_BYTES);
    while ((note[length] & 0xc0) == 0x80 && length > 0) /* within a character */
        length--;
    figure_set_text(figure, "note", "%.*s%s", length, note, note[length] ? "..." : "");
}
