/* One TensorFlow V2 checkpoint: an index and its data shards, under one prefix. */
#include <endian.h>
#include <inttypes.h>

#include "runtime/base/rng.h"
#include "sim/formats/tensorflow/dtype.h"
#include "sim/formats/tensorflow/index.h"
#include "sim/formats/tensorflow/table.h"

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

static uint64_t extend_digest(uint64_t digest, const struct bundle_run *run, uint32_t masked_crc)
{
    return rng_derive(rng_derive(digest, run->offset), masked_crc);
}

static int verify_runs(struct source *source, const part_list *parts, const struct bundle_run *runs,
                       size_t count, uint64_t *digest, struct error *error)
{
    uint64_t needed = runs[count - 1].offset + runs[count - 1].size;
    if (source->size < needed)
        return fail_as(error, READ_TRUNCATED, "%s: it has %" PRIu64 " of %" PRIu64 " bytes",
                       source->size ? "is cut short" : "is empty", source->size, needed);
    const char *first_bad = NULL;
    size_t bad = 0;
    source_stream(source);
    for (const struct bundle_run *run = runs; run < runs + count; run++) {
        uint32_t crc = 0;
        int result = sum_run(source, run, &crc, error);
        if (result < 0 && !read_found_damage(result))
            return result;
        *digest = extend_digest(*digest, run, crc32c_mask(crc));
        if ((result < 0 || crc32c_mask(crc) != run->masked_crc) && !bad++)
            first_bad = parts->items[run->tensor].name;
    }
    if (bad > 1)
        return fail(error, "fails the checksums of '%s' and %zu more of its %zu tensors", first_bad,
                    bad - 1, count);
    return bad ? fail(error, "fails the checksum of '%s'", first_bad) : 0;
}

static void verify_shard(struct reader *reader, const struct bundle_index *index,
                         const struct bundle_run *runs, size_t count)
{
    struct contents *contents = reader->contents;
    struct shard_digest digest = {.shard = runs->shard};
    for (size_t i = 0; i < count; i++)
        digest.expected = extend_digest(digest.expected, &runs[i], runs[i].masked_crc);

    char *path = bundle_shard_path(index->prefix, digest.shard, index->shard_count);
    struct source source;
    struct error error;
    int result = source_open(&source, reader->folder, path, &error);
    if (result == 0) {
        contents->size += source.size;
        result = verify_runs(&source, &contents->parts, runs, count, &digest.found, &error);
        source_close(&source);
    }
    failure_add(&contents->failures, result, path, digest.shard, &error);
    VEC_PUSH(&contents->digests, digest);
    free(path);
}

static int read_bundle(struct reader *reader)
{
    const char *suffix = strrchr(reader->path, '.');
    struct bundle_index index = {
        xstrndup(reader->path, suffix ? (size_t)(suffix - reader->path) : SIZE_MAX)};
    int result = bundle_read_index(reader->bytes.source, &reader->contents->parts, &index,
                                   reader->bytes.error);
    if (result == 0) {
        reader->contents->stamp.shards = index.shard_count;
        const struct bundle_run *runs = index.runs.items;
        for (size_t first = 0, end = 0; first < index.runs.count; first = end) {
            while (end < index.runs.count && runs[end].shard == runs[first].shard)
                end++;
            verify_shard(reader, &index, runs + first, end - first);
        }
    }
    VEC_FREE(&index.runs);
    free(index.prefix);
    return result;
}

const struct file_format tensorflow_format = {"tensorflow", .rank = 20, .pattern = "*.index",
                                              .read = read_bundle, .has_checksums = true};
REGISTER_FORMAT(tensorflow_format)
