/* A format is one file in formats/ that fills in this table and registers it. */
#pragma once
#include "sim/inspect/survey.h"

struct inspect_format {
    const char *name;
    const char *system;  /* who resumes from it, for the report */
    int rank;            /* lower is tried first: the more particular a layout, the lower */
    bool step_in_folder; /* a checkpoint is a folder whose name must be seen to recognise it */
    bool (*recognise)(struct folder *folder); /* cheap: by names, or a file's first bytes */
    void (*examine)(struct survey *survey);
    /* The protocol that --scenario names; NULL if none models this system. */
    const char *preset;
};

void format_register(const struct inspect_format *format);

#define REGISTER_FORMAT(format)                                                                    \
    __attribute__((constructor)) static void register_##format(void)                               \
    {                                                                                              \
        format_register(&(format));                                                                \
    }

/* Recognises and examines `path`, as `format_name` unless that is NULL. Damage is no failure. */
int inspect_path(const char *path, const char *format_name, bool keep_tensors,
                 struct survey *survey, struct error *error);
