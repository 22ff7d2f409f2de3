/*
 * What a fault's file needs. It declares its keys, a `struct settings` for those that are its own,
 * and a `struct fault_type` with the hooks that it uses, and ends with REGISTER_FAULT.
 */
#pragma once
#include "sim/scenario/keys.h"
#include "sim/target/simulated/faults.h"
#include "sim/target/simulated/scheduler.h"

#define SETTINGS(of) ((struct settings *)(void *)((struct fault *)(of))->settings)
/* The offset for a key's row. It does not compile if the settings do not fit. */
#define OWN(field)                                                                                 \
    (offsetof(struct fault, settings) + offsetof(struct settings, field) +                         \
     0 * sizeof(char[sizeof(struct settings) <= FAULT_SETTINGS_BYTES ? 1 : -1]))

/* The first key names the fault. */
#define VICTIM_KEY(name, help)                                                                     \
    {                                                                                              \
        name, &key_roles, offsetof(struct fault, role), NULL, help                                 \
    }
#define WHOLE_JOB_KEY(name, help)                                                                  \
    {                                                                                              \
        name, &key_choice, offsetof(struct fault, role), NULL, help, CHOICES("all")                \
    }
/* It may be paid for every operation or message, and their sum must fit the clock. */
#define MAX_DELAY (3600 * SECOND)
#define DELAY_KEY(help)                                                                            \
    {                                                                                              \
        "delay", &key_duration, OWN(delay), "1s", help, 1, MAX_DELAY                               \
    }
#define OPS_KEY                                                                                    \
    {                                                                                              \
        "ops", &key_set, OWN(ops), "all", "the operations that it concerns",                       \
            .choices = file_op_names                                                               \
    }
#define SPAN_KEYS                                                                                  \
    {                                                                                              \
        NULL, &key_include, .section = &span_section                                               \
    }
#define MOMENT_KEYS                                                                                \
    {                                                                                              \
        NULL, &key_include, .section = &moment_section                                             \
    }

#define REGISTER_FAULT(type)                                                                       \
    __attribute__((constructor)) static void register_##type(void)                                 \
    {                                                                                              \
        fault_register(&(type).keys, &(type));                                                     \
    }
