/*
 * The command line. Each command is one file that declares its options in a table and registers
 * itself. Parsing, --help, --json and --junit are done here for all of them. A command calls the
 * rest of the harness, prints the report, and turns the status into an exit status.
 */
#pragma once
#include "sim/base/shell.h"
#include "sim/base/status.h"
#include "sim/report/junit.h"

enum exit_status { EXIT_AS_EXPECTED, EXIT_FINDING, EXIT_BAD_INPUT, EXIT_HARNESS_FAILED };

/* The exit status for an enum status. */
static inline enum exit_status exit_status_of(int status)
{
    return status >= 0                ? EXIT_AS_EXPECTED
           : status == STATUS_REFUSED ? EXIT_BAD_INPUT
                                      : EXIT_HARNESS_FAILED;
}

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_TEXTS,    /* words; may be repeated */
    OPTION_INTEGER,  /* int64_t, from min to max */
    OPTION_REAL,     /* double, not negative */
    OPTION_SIZE,     /* int64_t bytes */
    OPTION_DURATION, /* int64_t nanoseconds */
};

struct command_option {
    const char *name; /* without dashes */
    enum option_type type;
    void *value;             /* keeps its default when the option is not given */
    const char *placeholder; /* as in --keep DIR */
    const char *help;
    char letter; /* the short form, or 0 */
    int64_t min, max;
};

struct invocation {
    words operands;      /* what follows "--" included */
    bool json;           /* every command takes --json */
    struct junit *junit; /* takes the command's cases, and is written if --junit was given */
};

struct command {
    const char *name;
    const char *operands;                 /* for the usage line */
    const char *summary;                  /* one line */
    const char *details;                  /* printed by --help after the options, or NULL */
    int rank;                             /* its place in the list of commands */
    const struct command_option *options; /* ended by a row without a name */
    enum exit_status (*run)(const struct invocation *invocation);
    const char *junit_suite; /* a command that names one takes --junit */
};

void command_register(const struct command *command);

#define REGISTER_COMMAND(command)                                                                  \
    __attribute__((constructor)) static void register_##command(void)                              \
    {                                                                                              \
        command_register(&(command));                                                              \
    }

/* In order of rank, ended by NULL. */
const struct command *const *command_list(void);

/* argv[0] is the command's name. */
enum exit_status command_invoke(const struct command *command, int argc, char **argv);

/* For a command line that names no command: its --junit file gets the last complaint. */
void command_refuse(int argc, char **argv);

/* Reports a search that a bound cut short, and gives the status that this alone calls for. */
enum exit_status report_cut_short(const struct invocation *invocation, const char *counts,
                                  bool require_complete);

/* A report that nobody received must not look like a pass, so this may raise the status. */
enum exit_status flush_report(enum exit_status status);

/* Prints "ckptsim: <message>" on standard error, and gives `status` back. */
enum exit_status complain(enum exit_status status, const char *format, ...) PRINTF_LIKE(2, 3);
