#include <signal.h>

#include "runtime/io/files.h"
#include "sim/base/interrupt.h"
#include "sim/base/parse.h"
#include "sim/cli/command.h"

static void print_usage(FILE *out)
{
    fputs("usage: ckptsim COMMAND [OPTIONS]\n\n"
          "Tests whether a distributed training job resumes correctly from its checkpoints.\n\n"
          "commands:\n",
          out);
    for (const struct command *const *command = command_list(); *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nEvery command takes --json and --help. ckptsim --version prints the version.\n"
          "Exit status: 0 all as expected, 1 a finding or an unmet expectation, 2 bad input,\n"
          "3 ckptsim itself failed.\n",
          out);
}

static enum exit_status dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return EXIT_AS_EXPECTED;
    }
    if (strcmp(name, "--version") == 0) {
        puts("ckptsim " CKPTSIM_VERSION);
        return EXIT_AS_EXPECTED;
    }
    struct nearest nearest = {.word = name};
    for (const struct command *const *command = command_list(); *command; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return command_invoke(*command, argc - 1, argv + 1);
        nearest_offer(&nearest, (*command)->name);
    }
    complain(EXIT_BAD_INPUT, "unknown command '%s'; the nearest is '%s'", name,
             nearest.best ? nearest.best : "help");
    command_refuse(argc, argv);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    io_share_refusal_notice();
    enum exit_status status = flush_report(dispatch(argc, argv));
    /* Dying by the signal lets a calling shell stop its own loop too. */
    if (interrupted()) {
        signal(interrupted(), SIG_DFL);
        raise(interrupted());
    }
    return status;
}
