/* What the libFuzzer targets share. Each target is one file in targets/. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "runtime/io/files.h"
#include "sim/formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The process's scratch folder, which is removed when it exits. */
const char *fuzz_folder(void);
/* The same folder, for the runtime. */
struct files *fuzz_files(void);
/* Creates or replaces a file there, and the folders above it. */
void fuzz_write(const char *name, const void *data, size_t size);

/* Inspects the scratch folder as `format` (NULL: any), and compares the newest checkpoint in it
 * with itself. */
void fuzz_inspect(const char *format);
/* Writes the file at `path` there, and reads it as `format`. */
void fuzz_format(const struct file_format *format, const char *path, const uint8_t *data,
                 size_t size);

/* A copy whose checksum is right, if it starts with `opening` at `offset`; else a fuzzer would
 * never get past it. The checksum covers `length` bytes from there. The caller frees the copy. */
char *fuzz_reseal(const uint8_t *data, size_t size, size_t offset, uint64_t length,
                  const char *opening);
