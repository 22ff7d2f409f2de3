/*
 * Each key of a scenario is declared once, as a row of a table. The reader, its error messages,
 * the JSON Schema and the reference (`make reference`) all come from those rows.
 */
#pragma once
#include "sim/scenario/document.h"
#include "sim/scenario/scenario.h"

enum {
    SCENARIO_VERSION = 1,
    MAX_STEPS = 10000000,
    MAX_LAUNCHES = 256,
    MAX_NAME_BYTES = 200,
    MAX_PLAN_ROWS = 256,
};
#define MAX_DURATION (INT64_C(365) * 86400 * 1000000000)

struct binder {
    struct scenario *scenario;
    struct launch *launch; /* the one being read; its keys are bound in the order of their rows */
    struct error *error;
};

struct key;

struct key_type {
    const char *name; /* as in "steps takes <name>" */
    int (*bind)(struct binder *binder, const struct key *key, const struct node *node, void *field);
    /* JSON Schema, to which the row adds its range, choices or section. ' stands for ". */
    const char *schema;
    bool takes_null; /* `bind` gives null a meaning */
    /* In place of the row's choices and section. */
    void (*list_words)(const struct key *key, strings *words);
    const struct section *section;
};

struct key {
    const char *name;
    const struct key_type *type;
    size_t offset;        /* of its field, in the struct that the table fills */
    const char *fallback; /* its default, as YAML; with NULL the field is left alone */
    const char *help;
    int64_t min, max;              /* of a number, unless both are 0 */
    const char *const *choices;    /* in the order of their values or bits, ended by NULL */
    const struct section *section; /* of a group, or of a list's items */
    bool nullable;                 /* null stores -1 in a number and NULL in a text */
    bool required;
};

struct section {
    const char *what;       /* for messages, as in "a fault" */
    const struct key *keys; /* ended by a row without a type */
    /* Cross-checks and derived values, once the keys are bound. `node` may be an empty map. */
    int (*finish)(struct binder *binder, const struct node *node, void *target);
    size_t size; /* of the struct, if it is a list's item */
    /*
     * In place of `keys`: alternatives, ended by one without keys. A mapping is of the kind whose
     * first key it has, and that kind's index goes to the enum that the struct starts with.
     */
    const struct section *kinds;
};

/* The types, each with the C type of its field. */
extern const struct key_type key_flag;     /* bool */
extern const struct key_type key_tristate; /* int: 1, 0, or -1 for null */
extern const struct key_type key_integer;  /* int64_t */
extern const struct key_type key_real;     /* double */
extern const struct key_type key_size;     /* int64_t bytes */
extern const struct key_type key_duration; /* int64_t ns */
extern const struct key_type key_choice;   /* an enum */
extern const struct key_type key_set;      /* unsigned, a bit for each choice; "all" sets each */
extern const struct key_type key_text;     /* char *, owned by the scenario like the next two */
extern const struct key_type key_path;     /* normalised, and inside the run's folder */
extern const struct key_type key_template; /* see template.h */
extern const struct key_type key_texts;    /* strings */
extern const struct key_type key_roles;    /* int: a role, or ALL_ROLES for "all" */
extern const struct key_type key_decision; /* struct decision; the key is named as its kind */
extern const struct key_type key_protocol; /* struct protocol */
extern const struct key_type key_real_job; /* struct real_job */
extern const struct key_type key_group;    /* the struct that `section` fills */
extern const struct key_type key_list;     /* a VEC of them, which launch_free must release */
extern const struct key_type key_include;  /* a nameless row: `section`'s keys stand here too */

/* A type for a key that is read before binding, and so has no field. */
#define READ_EARLIER(name, schema) (&(const struct key_type){name, NULL, schema, true})

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

extern const struct section scenario_section, header_section; /* keys_scenario.c */
extern const struct section settings_section, launch_section; /* keys_scenario.c */
extern const struct section job_section, start_section;       /* keys_job.c */
extern const struct section protocol_section, row_section;    /* keys_protocol.c */
extern const struct section fault_section, damage_section;    /* keys_fault.c */
extern const struct section real_job_section;                 /* keys_real.c */
extern const struct section model_section;                    /* keys_model.c */
extern const struct section tf_section;                       /* keys_tf.c */
extern const struct section matrix_section;                   /* matrix.c */
extern const struct section expect_section;                   /* keys_expect.c */

/* For sim/faults: the keys that say when a fault fires, and for how long. */
extern const struct section moment_section, span_section;
/* The key `optional`, which the moment's keys include. */
extern const struct section optional_section;
/* A `finish` for a fault that strikes once unless its span says otherwise. */
int strike_once_by_default(struct binder *binder, const struct node *node, void *target);
/* Adds a kind to `faults` or to `before`. The reader only passes `type` on to its entries. */
void fault_keys_register(const struct section *keys, const struct fault_type *type, bool before);

/* Checks the mapping's keys, binds them, fills in the defaults and runs `finish`. */
int bind_section(struct binder *binder, const struct section *section, const struct node *node,
                 void *target);
/* All but the first of those steps, and only the first. */
int bind_rows(struct binder *binder, const struct section *section, const struct node *node,
              void *target);
int check_keys(const struct section *section, const struct node *node, struct error *error);
int bind_key(struct binder *binder, const struct key *key, const struct node *node, void *field);
/* The row of that name, in any letter case, or NULL. */
const struct key *section_key(const struct section *section, const char *name);

/* Appends the words that the key takes, if it takes any. */
void key_words(const struct key *key, strings *words);

static inline const struct section *key_section(const struct key *key)
{
    return key->section ? key->section : key->type->section;
}

/* Hands a text to the scenario, which frees it. */
char *binder_keep(struct binder *binder, char *text);

/*
 * The folder that a value's relative file names start from: the scenario's. For a value from the
 * command line it is the current one, unless one of `names` exists only beside the scenario.
 * The caller frees the result of both.
 */
char *binder_folder(struct binder *binder, const struct node *node, const strings *names);
char *binder_find_file(struct binder *binder, const struct node *node, const char *name);

/* The key that a decision's bare text stands for, or NULL for a built-in's name. */
const char *plugin_implied_key(const char *text);

/* Each fails with a message at the node's place. */
#define reject(binder, node, ...) fail_at((binder)->error, (node)->place, __VA_ARGS__)
#define reject_type(binder, key, node) (type_error(binder, key, node), -1)
void type_error(struct binder *binder, const struct key *key, const struct node *node);

/* The index of `word` among `names`, in any letter case; else -1 and the nearest in the message. */
int choose_word(const char *word, struct place place, const char *what, const strings *names,
                struct error *error);
/* The number of the launch's role of that name, or -1 with a message. */
int choose_role(struct binder *binder, const char *name, struct place place);

/* keys_real.c. The first gives the cluster the roles that `job` implies, before tf_config does. */
int real_job_shape_cluster(struct binder *binder, const struct node *settings);
int real_job_check_roles(struct binder *binder, const struct node *settings);
/* Refuses the simulator's own keys in a scenario's top level, or in one of its launches. */
int real_job_check_keys(struct binder *binder, const struct node *layer);
void real_job_free(struct real_job *job);

static inline bool binds_real_job(const struct binder *binder)
{
    return binder->launch->real.form != JOB_SIMULATED;
}

int check_memory(struct binder *binder, const struct job *job, const struct node *settings);

/* The host of a role that has one to itself. The caller frees it. */
char *own_host(const struct cluster *cluster, int role);

/* Whether it is one component of a path, and no way out of a folder. */
bool is_plain_name(const char *text);
