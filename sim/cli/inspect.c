#include "sim/base/fs.h"
#include "sim/base/terminal.h"
#include "sim/cli/command.h"
#include "sim/report/inspect_report.h"

static struct {
    bool tensors;
    const char *diff, *format, *scenario;
} settings;

static int write_scenario(const struct survey *survey, struct error *error)
{
    AUTO(strings_free) strings caveats = {0};
    AUTO_FREE char *text = reproduce(survey, &caveats, error);
    int result = text ? fs_write_new(settings.scenario, text, strlen(text), error) : -1;
    for (size_t i = 0; result == 0 && i < caveats.count; i++) {
        AUTO_FREE char *caveat = printable(caveats.items[i]);
        fprintf(stderr, "%s: %s\n", settings.scenario, caveat);
    }
    return result;
}

static enum exit_status report(const char *path, bool json)
{
    struct survey survey;
    struct error error;
    if (inspect_path(path, settings.format, settings.tensors, &survey, &error) < 0)
        return complain(EXIT_BAD_INPUT, "%s", error.text);
    (json ? survey_print_json : survey_print_text)(&survey);
    enum exit_status status = survey_is_clean(&survey) ? EXIT_AS_EXPECTED : EXIT_FINDING;
    if (settings.scenario) {
        (void)fflush(stdout); /* only to keep the order; main reports a failed write */
        if (write_scenario(&survey, &error) < 0)
            status = complain(EXIT_BAD_INPUT, "no scenario written: %s", error.text);
        else if (!json)
            printf("To see that resume: ckptsim run %s\n", settings.scenario);
    }
    survey_free(&survey);
    return status;
}

/* A folder of several checkpoints stands for its newest. */
static int open_side(const char *path, struct diff_side *side, struct error *error)
{
    if (inspect_path(path, settings.format, true, side->survey, error) < 0)
        return -1;
    side->checkpoint =
        survey_find(side->survey, side->survey->folder.only) ?: survey_newest(side->survey);
    if (!side->checkpoint)
        return fail(error, "%s holds no checkpoint to compare", path);
    if (!side->checkpoint->problems.count && !side->checkpoint->parts.count)
        return fail(error, "%s: %s holds no values to compare", path, side->checkpoint->name);
    return 0;
}

static enum exit_status compare(const char *first, const char *second, bool json)
{
    struct survey surveys[2] = {0};
    struct diff diff = {.sides = {{&surveys[0]}, {&surveys[1]}}};
    struct error error;
    enum exit_status status;
    if (open_side(first, &diff.sides[0], &error) < 0 ||
        open_side(second, &diff.sides[1], &error) < 0) {
        status = complain(EXIT_BAD_INPUT, "%s", error.text);
    } else {
        diff.comparison = parts_compare(&surveys[0].folder, &diff.sides[0].checkpoint->parts,
                                        &surveys[1].folder, &diff.sides[1].checkpoint->parts, 0);
        progress_clear();
        (json ? diff_print_json : diff_print_text)(&diff);
        bool found = diff.comparison.differences.count ||
                     diff.sides[0].checkpoint->problems.count ||
                     diff.sides[1].checkpoint->problems.count;
        status = found ? EXIT_FINDING : EXIT_AS_EXPECTED;
    }
    comparison_free(&diff.comparison);
    survey_free(&surveys[0]);
    survey_free(&surveys[1]);
    return status;
}

static enum exit_status run(const struct invocation *invocation)
{
    if (invocation->operands.count != 1)
        return complain(EXIT_BAD_INPUT, "inspect takes one folder or checkpoint");
    const char *path = invocation->operands.items[0];
    if (settings.diff && (settings.tensors || settings.scenario))
        return complain(EXIT_BAD_INPUT, "--diff goes with neither --tensors nor --scenario");
    enum io_engine engine = IO_AUTO;
    struct error error;
    if (io_choose_engine(&engine, &error) < 0)
        return complain(EXIT_BAD_INPUT, "%s", error.text);
    return settings.diff ? compare(path, settings.diff, invocation->json)
                         : report(path, invocation->json);
}

static const struct command_option options[] = {
    {"tensors", OPTION_FLAG, &settings.tensors, NULL, "list tensors, counters and small values"},
    {"scenario", OPTION_TEXT, &settings.scenario, "FILE",
     "write a scenario with the same checkpoints and damage"},
    {"diff", OPTION_TEXT, &settings.diff, "OTHER", "name the parts that differ from OTHER's"},
    {"format", OPTION_TEXT, &settings.format, "NAME", "look for this format only"},
    {0},
};

static const struct command inspect = {
    .name = "inspect",
    .operands = "DIR",
    .summary = "say what a checkpoint folder holds, what is wrong, and where a resume would start",
    .details =
        "DIR is a folder of checkpoints or one checkpoint, written by ckptsim, PyTorch,\n"
        "Lightning, Hugging Face, DeepSpeed, Megatron, TensorFlow, Keras, Orbax, ElasticDL,\n"
        "SINGA, PaddlePaddle or a script of your own. It is only read.\n"
        "Exit status: 0 all intact, 1 damage or a difference, 2 nothing recognised.",
    .rank = 40,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(inspect)
