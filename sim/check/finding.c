#include "sim/check/finding.h"

void finding_free(struct finding *finding)
{
    free(finding->file);
    free(finding->summary);
    strings_free(&finding->details);
    strings_free(&finding->evidence);
}
