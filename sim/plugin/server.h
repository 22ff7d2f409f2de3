/* The process that runs a plug-in's code, as its broker sees it. */
#pragma once
#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#include "runtime/base/error.h"
#include "runtime/base/vec.h"

struct program {
    char *folder;
    strings argv;
    int (*main)(const char *argument); /* if set, it is called with argv[0] in place of an exec */
};

void program_free(struct program *program);

struct server {
    const struct program *program;
    int harness;  /* a socket that hangs up when the harness is gone */
    pid_t pid;    /* 0 while it is not running */
    int in, out;  /* our ends of its standard input and output */
    bool gave_up; /* for the reason below */
    struct error verdict;
};

/*
 * Starts it if need be, asks, and gives the JSON object that it answers with, or NULL. An empty
 * question only starts it. After a failure the next question goes to a new process, so a stray
 * line is never taken for a later answer; but one that was silent is not waited for again.
 */
json_t *server_ask(struct server *server, const char *question, int64_t timeout,
                   struct error *error);

/* Gives it `grace` ns to exit by itself, then kills it and all that it started. Its wait status. */
int server_stop(struct server *server, int64_t grace);
