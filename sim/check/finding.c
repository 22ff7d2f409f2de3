#include "sim/check/finding.h"

const char *cause_name(struct cause cause)
{
    return cause.invariant == NO_INVARIANT ? "outcome" : invariant_name(cause.invariant);
}

void finding_free(struct finding *finding)
{
    free(finding->file);
    free(finding->summary);
    strings_free(&finding->details);
    strings_free(&finding->evidence);
    strings_free(&finding->parts);
}
