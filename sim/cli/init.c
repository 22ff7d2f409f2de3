#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "sim/cli/command.h"
#include "sim/report/encode.h"
#include "sim/scenario/schema.h"
#include "sim/util/fs.h"

#define SCHEMA_NAME "ckptsim.schema.json"

static const struct example {
    const char *name, *text;
} examples[] = {
#include "examples.inc"
};

static const char *example_name = "scenario";

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

static int write_new(const char *path, char *text, strings *written, struct error *error)
{
    int status = fs_write_new(path, text, strlen(text), error);
    VEC_PUSH(written, xstrdup(path));
    free(text);
    return status;
}

/* The schema goes beside the scenario, unless one is there. */
static int write_files(const char *path, const char *text, strings *written, struct error *error)
{
    if (exists(path))
        return fail(error, "%s exists, and is left as it is; name another file", path);
    char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    char *schema = strchr(path, '/') ? xasprintf("%s/" SCHEMA_NAME, folder) : xstrdup(SCHEMA_NAME);
    int status = fs_make_dirs(folder, error);
    if (status == 0)
        status =
            write_new(path, xasprintf("# yaml-language-server: $schema=" SCHEMA_NAME "\n%s", text),
                      written, error);
    if (status == 0 && !exists(schema))
        status = write_new(schema, scenario_schema_text(), written, error);
    free(schema);
    free(copy);
    return status;
}

static void report(const strings *written, bool json)
{
    if (json) {
        json_print_line(json_pack("{soso}", "scenario", json_text(written->items[0]), "schema",
                                  json_text(written->count > 1 ? written->items[1] : NULL)));
        return;
    }
    VEC_EACH (path, written)
        printf("wrote %s\n", *path);
    printf("`ckptsim run FILE` runs a scenario.\n");
}

static enum exit_status run(const struct invocation *invocation)
{
    const struct example *example = examples;
    while (example < examples + COUNT_OF(examples) && strcmp(example->name, example_name) != 0)
        example++;
    if (example == examples + COUNT_OF(examples))
        return complain(EXIT_BAD_INPUT, "there is no example '%s'; see ckptsim init --help",
                        example_name);
    if (invocation->operands.count > 1)
        return complain(EXIT_BAD_INPUT, "init writes one file");
    char *path = invocation->operands.count ? xstrdup(invocation->operands.items[0])
                                            : xasprintf("%s.yaml", example->name);
    strings written = {0};
    struct error error;
    enum exit_status status = EXIT_AS_EXPECTED;
    if (write_files(path, example->text, &written, &error) < 0)
        status = complain(EXIT_BAD_INPUT, "%s", error.text);
    else
        report(&written, invocation->json);
    strings_free(&written);
    free(path);
    return status;
}

static const struct command_option options[] = {
    {"example", OPTION_TEXT, &example_name, "NAME", "which one to write"},
    {0},
};

static const struct command init = {
    .name = "init",
    .operands = "[FILE]",
    .summary = "write a commented scenario to start from",
    .details = "The examples:\n"
               "  scenario       a crash, a lost shard and a resume (the default)\n"
               "  version-reset  the suite that tests your own version-reset logic\n\n"
               "FILE is NAME.yaml by default. " SCHEMA_NAME ", which gives editors completion,\n"
               "is written beside it. No file is overwritten.",
    .rank = 5,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(init)
