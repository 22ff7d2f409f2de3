/*
 * What the file of a fault includes.
 *
 * Method. Each kind of fault is one `struct fault_type` (sim/target/fault_type.h), which holds its
 * keys, its effect and how a search places it. FAULT_TYPE adds it to the scenario reader and to
 * the searches, so nothing else lists the faults. An effect uses only the target's methods and the
 * history, and so works on every target that has the features in its `needs`. A fault with keys of
 * its own declares a struct for them, and names it in SETTINGS_TYPE.
 */
#pragma once
#include "sim/faults/fault_set.h"

#define SETTINGS(of) ((SETTINGS_TYPE *)(void *)((struct fault *)(of))->settings)
/* The offset for a key's row. It does not compile if the settings do not fit. */
#define OWN(field)                                                                                 \
    (offsetof(struct fault, settings) + offsetof(SETTINGS_TYPE, field) +                           \
     0 * sizeof(char[sizeof(SETTINGS_TYPE) <= FAULT_SETTINGS_BYTES ? 1 : -1]))

/* A delay may be added to every operation or message, and the sum must fit the clock. */
#define MAX_DELAY (3600 * SECOND)

/* Rows that faults share. The first row of a fault gives its name. */
#define ROW(...)                                                                                   \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define VICTIM_KEY(name, help) ROW(name, &key_roles, offsetof(struct fault, role), NULL, help)
#define WHOLE_JOB_KEY(name, help)                                                                  \
    ROW(name, &key_choice, offsetof(struct fault, role), NULL, help, CHOICES("all"))
#define DELAY_KEY(help) ROW("delay", &key_duration, OWN(delay), "1s", help, 1, MAX_DELAY)
#define OPS_KEY                                                                                    \
    ROW("ops", &key_set, OWN(ops), "all", "the operations that it concerns",                       \
        .choices = file_op_names)
#define DIR_KEY                                                                                    \
    ROW("dir", &key_path, OWN(dir), NULL, "the folder; the launch's checkpoint.dir by default")
#define OPTIONAL_KEY ROW(NULL, &key_include, .section = &optional_section)
#define MOMENT_KEYS ROW(NULL, &key_include, .section = &moment_section)
#define CONDITION_KEYS ROW(NULL, &key_include, .section = &span_section), MOMENT_KEYS

/* The part of a search's pattern that says how long a condition lasts. */
#define ANY_SPAN "<times: $count|for: $time|lasting: true>"

/* Defines and registers a descriptor, as in `FAULT_TYPE(kill) = {...};`. */
#define FAULT_TYPE(name)                                                                           \
    static struct fault_type name##_type;                                                          \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        fault_type_register(&name##_type);                                                         \
    }                                                                                              \
    static struct fault_type name##_type
