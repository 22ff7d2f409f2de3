/* The keys and values under which TensorStore keeps arrays: an OCDBT database, or plain files. */
#pragma once
#include "sim/formats/format.h"

/* A range of a file, or a few bytes that the database's index holds itself. */
struct stored_value {
    char *file; /* for a value in the index, the file of its node */
    uint64_t offset, size;
    char *in_index; /* or NULL */
};

struct store_entry {
    char *key;
    struct stored_value value;
};

struct key_store {
    struct folder *folder;
    const char *path; /* of the store's folder: empty, or ending in a slash */
    bool is_ocdbt;
    VEC(struct store_entry) entries; /* by key */
    failure_list *failures;
};

/* Fills `entries` from the newest version of the database, and checks each node of its index. */
int ocdbt_list(struct key_store *store);
/* Gives whether the key exists. The caller then frees `value`. */
bool store_find(const struct key_store *store, const char *key, struct stored_value *value);
void store_free(struct key_store *store);

/* The caller closes `source`, unless this fails. */
int stored_value_open(struct folder *folder, const struct stored_value *value,
                      struct source *source, struct span *bytes, struct error *error);
/* A copy of a range within the value. */
struct stored_value stored_value_slice(const struct stored_value *value, uint64_t offset,
                                       uint64_t size);
void stored_value_free(struct stored_value *value);

uint32_t crc32c_of(const void *data, size_t size);
