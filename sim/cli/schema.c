#include "sim/scenario/schema.h"
#include "sim/base/encode.h"
#include "sim/cli/command.h"

static bool markdown;

static enum exit_status run(const struct invocation *invocation)
{
    if (invocation->operands.count > 0)
        return complain(EXIT_BAD_INPUT, "schema takes no operand; it prints to standard output");
    if (markdown && invocation->json)
        return complain(EXIT_BAD_INPUT, "give --markdown or --json, not both");
    if (invocation->json) {
        json_print_line(scenario_schema());
        return EXIT_AS_EXPECTED;
    }
    AUTO_FREE char *text = markdown ? scenario_reference() : scenario_schema_text();
    fputs(text, stdout);
    return EXIT_AS_EXPECTED;
}

static const struct command_option options[] = {
    {"markdown", OPTION_FLAG, &markdown, NULL, "print the keys as tables, for reading"},
    {0},
};

static const struct command schema = {
    .name = "schema",
    .operands = "",
    .summary = "print the JSON Schema of scenario files, for editors",
    .rank = 95,
    .options = options,
    .run = run,
};
REGISTER_COMMAND(schema)
