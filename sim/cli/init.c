#include <libgen.h>
#include <sys/stat.h>

#include "sim/base/encode.h"
#include "sim/base/fs.h"
#include "sim/cli/command.h"
#include "sim/scenario/document.h"
#include "sim/scenario/schema.h"

#define SCHEMA_NAME "ckptsim.schema.json"
#define SCHEMA_LINE "# yaml-language-server: $schema=" SCHEMA_NAME "\n"

static const struct example {
    const char *name, *text;
} examples[] = {
#include "examples.inc"
};

static const char *example_name, *job;

static bool exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

static void report(const char *path, const char *schema, bool json)
{
    if (json)
        json_print_line(
            json_pack("{soso}", "scenario", json_text(path), "schema", json_text(schema)));
    else
        printf("wrote %s%s%s; `ckptsim run` runs it\n", path, schema ? " beside " : "",
               schema ? schema : "");
    if (job && !json && strchr(path, '/'))
        printf("the job starts in the folder of that file, so its paths count from there\n");
}

/* The schema goes beside the scenario, unless one is there. */
static int write_files(const char *path, const char *text, bool json, struct error *error)
{
    if (exists(path))
        return fail(error, "%s exists, and is left as it is; name another file", path);
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    AUTO_FREE char *schema =
        strchr(path, '/') ? xasprintf("%s/" SCHEMA_NAME, folder) : xstrdup(SCHEMA_NAME);
    bool needs_schema = !exists(schema);
    AUTO_FREE char *scenario = xasprintf(SCHEMA_LINE "%s", text);
    AUTO_FREE char *keys = scenario_schema_text();
    int status = fs_make_dirs(folder, error);
    if (status == 0)
        status = fs_write_new(path, scenario, strlen(scenario), error);
    if (status == 0 && needs_schema)
        status = fs_write_new(schema, keys, strlen(keys), error);
    if (status == 0)
        report(path, needs_schema ? schema : NULL, json);
    return status;
}

/* The example with the user's command in place of its own, or NULL. The caller frees it. */
static char *with_job(const char *example, struct error *error)
{
    if (!strstr(job, "{dir}")) {
        error_format(error,
                     "--job needs {dir} where the command takes its checkpoint folder, as in "
                     "--job 'python3 train.py --output {dir}'");
        return NULL;
    }
    AUTO_NODE struct node *command = node_text("%s", job);
    AUTO_FREE char *quoted = node_format_line(command);
    const char *line = strstr(example, "\njob: ") + 1;
    char *text =
        xasprintf("%.*sjob: %s%s", (int)(line - example), example, quoted, strchr(line, '\n'));
    AUTO_NODE struct node *read_back = document_parse(text, strlen(text), "--job", error);
    const struct node *kept = read_back ? node_get(read_back, "job") : NULL;
    if (kept && kept->kind == NODE_TEXT && strcmp(kept->text, job) == 0)
        return text;
    error_format(error, "--job: a scenario cannot hold that command; it must be UTF-8");
    free(text);
    return NULL;
}

static enum exit_status run(const struct invocation *invocation)
{
    if (job && example_name && strcmp(example_name, "suite") != 0)
        return complain(EXIT_BAD_INPUT, "--job goes only with the example 'suite'");
    example_name = example_name ?: job ? "suite" : "scenario";
    if (!job && strcmp(example_name, "suite") == 0)
        return complain(EXIT_BAD_INPUT, "that example needs --job 'COMMAND'");
    const struct example *example = examples;
    while (example < examples + COUNT_OF(examples) && strcmp(example->name, example_name) != 0)
        example++;
    if (example == examples + COUNT_OF(examples))
        return complain(EXIT_BAD_INPUT, "there is no example '%s'; see ckptsim init --help",
                        example_name);
    if (invocation->operands.count > 1)
        return complain(EXIT_BAD_INPUT, "init writes one file");
    AUTO_FREE char *path = invocation->operands.count ? xstrdup(invocation->operands.items[0])
                                                      : xasprintf("%s.yaml", example->name);
    struct error error;
    AUTO_FREE char *text = job ? with_job(example->text, &error) : xstrdup(example->text);
    if (!text || write_files(path, text, invocation->json, &error) < 0)
        return complain(EXIT_BAD_INPUT, "%s", error.text);
    return EXIT_AS_EXPECTED;
}

static const struct command_option options[] = {
    {"example", OPTION_TEXT, &example_name, "NAME", "which one to write"},
    {"job", OPTION_TEXT, &job, "COMMAND",
     "write a suite for your own trainer; {dir} is its checkpoint folder"},
    {0},
};

static const struct command init = {
    .name = "init",
    .operands = "[FILE]",
    .summary = "write a commented scenario to start from",
    .details = "The examples:\n"
               "  scenario       a crash, a lost shard and a resume (the default)\n"
               "  suite          crashes, a missing and a stale shard, and preemption, for --job\n"
               "  version-reset  the suite that tests your own version-reset logic\n\n"
               "FILE is NAME.yaml by default. " SCHEMA_NAME ", which gives editors completion,\n"
               "is written beside it. No file is overwritten.",
    .rank = 5,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(init)
