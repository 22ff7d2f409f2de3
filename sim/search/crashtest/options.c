#include "sim/search/crashtest/options.h"

const char *const tried_fault_names[TRIED_FAULTS] = {"kill",         "sigterm",  "disk_full",
                                                     "cross_device", "io_error", "slow_io",
                                                     "damage",       "move",     "warm_start"};

static int choose_fault(const char *name, unsigned *faults, struct error *error)
{
    for (int fault = 0; fault < TRY_WARM_START; fault++)
        if (strcmp(name, "all") == 0 || strcmp(name, tried_fault_names[fault]) == 0)
            *faults |= 1U << fault;
    if (*faults)
        return 0;
    if (strcmp(name, "power_loss") == 0)
        return fail(error, "for a power loss, give --disk ext4 or --disk posix");
    struct buffer known = {0};
    for (int fault = 0; fault < TRY_WARM_START; fault++)
        buffer_printf(&known, "%s, ", tried_fault_names[fault]);
    error_format(error, "crashtest has no fault '%s'; it has %sor all", name, known.data);
    buffer_free(&known);
    return -1;
}

int tried_faults_parse(const char *names, unsigned *faults, struct error *error)
{
    *faults = 0;
    do {
        names += strspn(names, " ");
        AUTO_FREE char *name = xstrndup(names, strcspn(names, ","));
        unsigned chosen = 0;
        if (choose_fault(name, &chosen, error) < 0)
            return -1;
        *faults |= chosen;
        names += strlen(name);
    } while (*names++ == ',');
    return 0;
}
