#include "sim/inspect/tensorflow/bundle.h"

#include <endian.h>
#include <inttypes.h>

#include "runtime/base/rng.h"
#include "sim/inspect/tensorflow/dtype.h"
#include "sim/inspect/tensorflow/index.h"
#include "sim/inspect/tensorflow/table.h"

/* A length is stored as a varint but summed as a fixed-width number. */
static int sum_length(struct span *bytes, bool always_wide, uint32_t *crc, uint64_t *length)
{
    TRY(span_varint(bytes, length));
    uint64_t fixed = htole64(*length);
    *crc = crc32c_extend(*crc, &fixed, always_wide || *length > UINT32_MAX ? 8 : 4);
    return 0;
}

/* Strings are all their lengths, a checksum and all their bytes. Variants are a length, bytes and
 * a checksum each. The tensor's own sum covers those inner ones. */
static int sum_run(struct source *source, const struct bundle_run *run, uint32_t *crc,
                   struct error *error)
{
    struct span bytes = span_at(source, run->offset, run->size, error), part;
    uint64_t length;
    for (uint64_t i = 0; run->dtype == TF_STRING && i < run->elements; i++)
        TRY(sum_length(&bytes, false, crc, &length));
    for (uint64_t i = 0; run->dtype == TF_VARIANT && i < run->elements; i++) {
        TRY(sum_length(&bytes, true, crc, &length));
        TRY(span_take(&bytes, length, &part));
        TRY(span_take(&bytes, 4, NULL));
        part.end = bytes.at;
        TRY(crc32c_extend_over(crc, &part));
    }
    return crc32c_extend_over(crc, &bytes);
}

static uint64_t extend_print(uint64_t print, const struct bundle_run *run, uint32_t masked_crc)
{
    return rng_derive(rng_derive(print, run->offset), masked_crc);
}

static int verify_runs(struct source *source, const struct found_checkpoint *checkpoint,
                       const struct bundle_run *runs, size_t count, uint64_t *print,
                       struct error *error)
{
    uint64_t needed = runs[count - 1].offset + runs[count - 1].size;
    if (source->size < needed)
        return damaged(error, FOUND_TRUNCATED, "%s: it has %" PRIu64 " of %" PRIu64 " bytes",
                       source->size ? "is cut short" : "is empty", source->size, needed);
    const char *first_bad = NULL;
    size_t bad = 0;
    source_stream(source);
    for (const struct bundle_run *run = runs; run < runs + count; run++) {
        uint32_t crc = 0;
        int result = sum_run(source, run, &crc, error);
        if (result == -FOUND_UNREADABLE)
            return result;
        *print = extend_print(*print, run, crc32c_mask(crc));
        if ((result < 0 || crc32c_mask(crc) != run->masked_crc) && !bad++)
            first_bad = checkpoint->tensors.items[run->tensor].name;
    }
    if (bad > 1)
        return fail(error, "fails the checksums of '%s' and %zu more of its %zu tensors", first_bad,
                    bad - 1, count);
    return bad ? fail(error, "fails the checksum of '%s'", first_bad) : 0;
}

static struct shard_print verify_shard(struct folder *folder, struct found_checkpoint *checkpoint,
                                       const struct bundle_run *runs, size_t count)
{
    struct shard_print print = {.shard = runs->shard};
    for (size_t i = 0; i < count; i++)
        print.expected = extend_print(print.expected, &runs[i], runs[i].masked_crc);

    char *path = bundle_shard_path(checkpoint->name, print.shard, checkpoint->shards);
    struct source source;
    struct error error;
    int result = source_open(&source, folder, path, &error);
    if (result == 0) {
        checkpoint->size += source.size;
        result = verify_runs(&source, checkpoint, runs, count, &print.found, &error);
        source_close(&source);
    }
    problem_from(&checkpoint->problems, result, path, print.shard, &error);
    free(path);
    return print;
}

void bundle_examine(struct folder *folder, struct found_checkpoint *checkpoint,
                    shard_prints *prints)
{
    char *path = xasprintf("%s.index", checkpoint->name);
    struct bundle_index index = {0};
    struct source source;
    struct error error;
    int result = source_open(&source, folder, path, &error);
    if (result == 0) {
        checkpoint->size = source.size;
        result = bundle_read_index(&source, checkpoint, &index, &error);
        source_close(&source);
    }
    if (!problem_from(&checkpoint->problems, result, path, NO_SHARD, &error)) {
        VEC_PUSH(&checkpoint->files, xstrdup(path)); /* it has every tensor's checksum */
        checkpoint->shards = index.shard_count;
        const struct bundle_run *runs = index.runs.items;
        for (size_t first = 0, end = 0; first < index.runs.count; first = end) {
            while (end < index.runs.count && runs[end].shard == runs[first].shard)
                end++;
            VEC_PUSH(prints, verify_shard(folder, checkpoint, runs + first, end - first));
        }
    }
    VEC_FREE(&index.runs);
    free(path);
}
