/*
 * The datasets of an HDF5 file, listed by libhdf5.
 *
 * Method: libhdf5 brings dozens of libraries with it, so it is loaded on first use. It is not
 * hardened against damaged files, and a file can ask it to open other files and to load plug-ins.
 * So it runs in a child process that sees the file only as memory, has limits on time and memory,
 * and may make no system call but to allocate and to answer. It says where each dataset lies, and
 * their values are then read as those of any other format. Of an attribute it gives the value.
 */
#pragma once
#include "sim/formats/format.h"

#define HDF5_SIGNATURE "\x89HDF\r\n\x1a\n"

/* Adds a tensor for each dataset of the HDF5 file in `bytes`, which is a range of the reader's, and
 * each attribute as OBJECT@NAME. */
int hdf5_read(struct reader *reader, struct span bytes);

/* The rest is between hdf5.c and the code that calls the library. */

enum { HDF5_MAX_RANK = 32, HDF5_MAX_NAME_BYTES = 1024 };

/* What the child sends: one for each dataset and attribute, and then one that has the result. */
struct hdf5_message {
    int32_t is_last, is_attribute;
    int32_t result; /* an enum read_result */
    int32_t rank;
    char dtype[16]; /* empty if the elements are not plain numbers */
    uint64_t shape[HDF5_MAX_RANK];
    uint64_t width, offset, size;
    uint64_t digest; /* of an attribute's value, which the next three show */
    int32_t has_number;
    double number;
    char shown[VALUE_TEXT_BYTES];
    char text[HDF5_MAX_NAME_BYTES]; /* the name, or the cause of the failure */
};

/* Loads the library, once for the process. */
int libhdf5_load(struct error *error);
/* Writes the messages to `fd`. Only a confined process may call this. */
void libhdf5_list(void *image, size_t size, int fd);
