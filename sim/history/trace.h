/* A run's records, for people and for comparing. */
#pragma once
#include "sim/history/record.h"

/* Appends "launch 2  ps/1  ". */
void trace_name_author(const struct run *run, const struct record *record, struct buffer *out);
/* Appends that and a phrase, without a newline. */
void trace_describe(const struct run *run, const struct record *record, struct buffer *out);
/* Appends one line for each record, with its time. */
void trace_format(const struct run *run, struct buffer *out);

/* Covers every record, and no process id, inode, real path or real time. */
uint64_t trace_digest(const struct run *run);
