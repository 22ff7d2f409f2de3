/* The tables of docs/keys.md. */
#include <inttypes.h>

#include "sim/scenario/keys.h"
#include "sim/scenario/schema.h"

struct topic {
    const struct section *section;
    char *path; /* of the first key that holds it; NULL for one that is only included */
};

struct table_writer {
    struct buffer text;
    VEC(struct topic) topics; /* those written, then those still to come */
};

static const struct topic *find_topic(const struct table_writer *writer,
                                      const struct section *section)
{
    VEC_EACH (topic, &writer->topics)
        if (topic->section == section)
            return topic;
    return NULL;
}

static void write_values(struct buffer *out, const struct key *key)
{
    AUTO(strings_free) strings words = {0};
    key_words(key, &words);
    bool only_words = key->type == &key_choice;
    buffer_printf(out, "%s", only_words ? "" : key->type->name);
    VEC_EACH (word, &words)
        buffer_printf(out, "%s`%s`", word > words.items ? ", " : only_words ? "" : ": ", *word);
    if (key->type != &key_integer && key->type != &key_real)
        return;
    if (key->max == INT64_MAX)
        buffer_printf(out, " from %" PRId64, key->min);
    else if (key->min || key->max)
        buffer_printf(out, ", %" PRId64 " to %" PRId64, key->min, key->max);
}

static void write_names(struct buffer *out, const struct section *section)
{
    for (const struct key *key = section->keys; key->type; key++) {
        if (key->type == &key_include)
            write_names(out, key->section);
        else
            buffer_printf(out, "%s`%s`", out->data[out->size - 1] == '`' ? ", " : "", key->name);
    }
}

static void write_rows(struct table_writer *writer, const struct section *section, const char *path)
{
    struct buffer *out = &writer->text;
    for (const struct key *key = section->keys; key->type; key++) {
        const struct section *inner = key_section(key);
        bool is_new = inner && !find_topic(writer, inner);
        if (key->type == &key_include && is_new) {
            VEC_PUSH(&writer->topics, {inner});
            write_rows(writer, inner, path);
            continue;
        }
        buffer_printf(out, "| ");
        if (key->type == &key_include) {
            write_names(out, key->section);
            buffer_printf(out, " | | | as above |\n");
            continue;
        }
        buffer_printf(out, "`%s` | ", key->name);
        write_values(out, key);
        buffer_printf(out, key->fallback && *key->fallback ? " | `%s`" : " |", key->fallback);
        buffer_printf(out, " | %s", key->help);
        if (is_new)
            VEC_PUSH(&writer->topics,
                     {inner, xasprintf("%s%s%s", path, *path ? "." : "", key->name)});
        else if (inner && find_topic(writer, inner)->path)
            buffer_printf(out, "; keys as for `%s`", find_topic(writer, inner)->path);
        buffer_printf(out, " |\n");
    }
}

static void write_table(struct table_writer *writer, const struct section *section,
                        const char *path)
{
    buffer_printf(&writer->text, "| key | takes | default | meaning |\n|---|---|---|---|\n");
    write_rows(writer, section, path);
    buffer_printf(&writer->text, "\n");
}

static void write_topic(struct table_writer *writer, struct topic topic)
{
    buffer_printf(&writer->text, *topic.path ? "## `%s`\n\n" : "## The top level\n\n", topic.path);
    if (!topic.section->kinds)
        write_table(writer, topic.section, topic.path);
    for (const struct section *kind = topic.section->kinds; kind && kind->keys; kind++) {
        buffer_printf(&writer->text, "For %s:\n\n", kind->what);
        write_table(writer, kind, topic.path);
    }
}

char *scenario_reference(void)
{
    struct table_writer writer = {0};
    VEC_PUSH(&writer.topics, {&scenario_section, xstrdup("")});
    for (size_t i = 0; i < writer.topics.count; i++)
        if (writer.topics.items[i].path)
            write_topic(&writer, writer.topics.items[i]);
    VEC_EACH (topic, &writer.topics)
        free(topic->path);
    VEC_FREE(&writer.topics);
    writer.text.data[--writer.text.size] = '\0'; /* the blank line after the last table */
    return buffer_take(&writer.text);
}
