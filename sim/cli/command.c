#include "sim/cli/command.h"

#include <errno.h>
#include <getopt.h>

#include "sim/base/interrupt.h"
#include "sim/base/parse.h"

enum { MAX_COMMANDS = 32, MAX_OPTIONS = 48, FIRST_LONG_OPTION = 256 };

static const struct command *commands[MAX_COMMANDS + 1];
static struct error last_complaint;

void command_register(const struct command *command)
{
    size_t at = 0;
    while (commands[at])
        at++;
    if (at == MAX_COMMANDS)
        die("too many commands");
    for (; at > 0 && commands[at - 1]->rank > command->rank; at--)
        commands[at] = commands[at - 1];
    commands[at] = command;
}

const struct command *const *command_list(void)
{
    return commands;
}

enum exit_status complain(enum exit_status status, const char *format, ...)
{
    AUTO_FREE char *message = FORMAT_NEW(format);
    fflush(stdout);
    fprintf(stderr, "ckptsim: %s\n", message);
    if (status >= EXIT_BAD_INPUT)
        error_format(&last_complaint, "%s", message);
    return status;
}

enum exit_status flush_report(enum exit_status status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    status = complain(EXIT_HARNESS_FAILED, "cannot write the report: %s", strerror(errno));
    clearerr(stdout);
    return status;
}

enum exit_status report_cut_short(const struct invocation *invocation, const char *counts,
                                  bool require_complete)
{
    junit_add(invocation->junit,
              (struct junit_case){"the rest of the search", JUNIT_SKIPPED, counts});
    if (!require_complete)
        return EXIT_AS_EXPECTED;
    junit_add(invocation->junit,
              (struct junit_case){"the search is complete", JUNIT_FAILURE, counts});
    return complain(EXIT_FINDING, "--require-complete: %s", counts);
}

/* Whatever cases passed, a command that did not get to its verdict leaves an error. */
static enum exit_status conclude_junit(struct junit *junit, enum exit_status status)
{
    if ((status >= EXIT_BAD_INPUT || interrupted()) && junit->counts[JUNIT_ERROR] == 0)
        junit_add(junit,
                  (struct junit_case){"the test ends", JUNIT_ERROR,
                                      interrupted() ? "it was interrupted" : last_complaint.text});
    struct error error;
    if (junit_write(junit, &error) < 0)
        return complain(EXIT_BAD_INPUT, "--junit: %s", error.text);
    return status;
}

static void print_help(const struct command *command, const struct command_option *options)
{
    printf("usage: ckptsim %s [OPTIONS] %s\n\n%s\n\noptions:\n", command->name, command->operands,
           command->summary);
    for (; options->name; options++) {
        int width = options->letter ? printf("  -%c, ", options->letter) : printf("  ");
        width += printf("--%s %s", options->name, options->placeholder ? options->placeholder : "");
        printf("%*s %s\n", width < 26 ? 26 - width : 0, "", options->help);
    }
    if (command->details)
        printf("\n%s\n", command->details);
}

static int store(const struct command_option *option, const char *text, struct error *error)
{
    switch (option->type) {
    case OPTION_FLAG:
        *(bool *)option->value = true;
        return 0;
    case OPTION_TEXT:
        *(const char **)option->value = text;
        return 0;
    case OPTION_TEXTS:
        VEC_PUSH((words *)option->value, text);
        return 0;
    case OPTION_INTEGER:
        return parse_count(text, option->min, option->max, option->value, error);
    case OPTION_REAL:
        if (parse_real(text, option->value, error) < 0)
            return -1;
        return *(double *)option->value < 0 ? fail(error, "%s is negative", text) : 0;
    case OPTION_SIZE:
        return parse_size(text, option->value, error);
    case OPTION_DURATION:
        return parse_duration(text, option->value, error);
    }
    return fail(error, "the option has no type");
}

static int unknown_option(const struct command_option *options, const char *given,
                          struct error *error)
{
    struct nearest nearest = {.word = given + strspn(given, "-")};
    for (; options->name; options++)
        nearest_offer(&nearest, options->name);
    return fail(error, "unknown option '%s'; the nearest is --%s", given, nearest.best);
}

/* It reads on after the first error, which is the one it gives, so that --junit is not missed. */
static int parse_options(const struct command_option *options, int argc, char **argv,
                         words *operands, struct error *error)
{
    struct option longs[MAX_OPTIONS] = {0};
    /* "-" hands operands over in place, and ":" tells a missing value from an unknown option. */
    char letters[2 * MAX_OPTIONS + 3] = "-:";
    size_t used = 2;
    for (int i = 0; options[i].name; i++) {
        bool takes_value = options[i].type != OPTION_FLAG;
        longs[i] = (struct option){options[i].name, takes_value, NULL, FIRST_LONG_OPTION + i};
        if (options[i].letter)
            letters[used++] = options[i].letter;
        if (options[i].letter && takes_value)
            letters[used++] = ':';
    }
    optind = 0;
    int status = 0;
    struct error later;
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        struct error *cause = status == 0 ? error : &later;
        if (code == ':')
            status = fail(cause, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            status = unknown_option(options, argv[optind - 1], cause);
        if (code == 1)
            VEC_PUSH(operands, optarg);
        for (int i = 0; options[i].name; i++)
            if ((code == FIRST_LONG_OPTION + i || code == options[i].letter) &&
                store(&options[i], optarg, cause) < 0)
                status = fail_within(cause, "--%s", options[i].name);
    }
    for (int i = optind; i < argc; i++)
        VEC_PUSH(operands, argv[i]);
    return status;
}

static struct command_option junit_option(const char **path)
{
    return (struct command_option){"junit", OPTION_TEXT, path, "FILE", "also write JUnit XML"};
}

void command_refuse(int argc, char **argv)
{
    AUTO(junit_free) struct junit junit = {"ckptsim"};
    AUTO_FREE words operands = {0};
    struct error ignored;
    const struct command_option options[] = {junit_option(&junit.path), {0}};
    (void)parse_options(options, argc, argv, &operands, &ignored);
    if (junit.path && junit_claim(junit.suite, junit.path, &ignored) == 0)
        conclude_junit(&junit, EXIT_BAD_INPUT);
}

enum exit_status command_invoke(const struct command *command, int argc, char **argv)
{
    AUTO(junit_free) struct junit junit = {command->junit_suite};
    struct invocation invocation = {.junit = &junit};
    bool help = false;
    struct command_option options[MAX_OPTIONS] = {0};
    size_t count = 0;
    for (; command->options && command->options[count].name; count++) {
        if (count == MAX_OPTIONS - 4)
            die("%s has too many options", command->name);
        options[count] = command->options[count];
    }
    if (command->junit_suite)
        options[count++] = junit_option(&junit.path);
    options[count++] = (struct command_option){"json", OPTION_FLAG, &invocation.json, NULL,
                                               "print JSON in place of text"};
    options[count] =
        (struct command_option){"help", OPTION_FLAG, &help, NULL, "show this help", 'h'};

    struct error error;
    enum exit_status status = EXIT_AS_EXPECTED;
    if (parse_options(options, argc, argv, &invocation.operands, &error) < 0) {
        status = complain(EXIT_BAD_INPUT, "%s\n  see: ckptsim %s --help", error.text, argv[0]);
    } else if (help) {
        print_help(command, options);
        junit.path = NULL;
    }
    if (junit.path && junit_claim(junit.suite, junit.path, &error) < 0) {
        status = complain(EXIT_BAD_INPUT, "--junit: %s", error.text);
        junit.path = NULL;
    }
    if (status == EXIT_AS_EXPECTED && !help)
        status = flush_report(command->run(&invocation));
    if (junit.path)
        status = conclude_junit(&junit, status);
    VEC_FREE(&invocation.operands);
    return status;
}
