/* YAML as a person would write it: a value goes on one line where it fits. */
#include <ctype.h>
#include <strings.h>

#include "sim/base/encode.h"
#include "sim/scenario/document.h"

enum { LINE_WIDTH = 100, INDENT = 2 };

static bool can_be_plain(const char *text, bool in_brackets)
{
    size_t length = strlen(text);
    bool negative = text[0] == '-' && isdigit((unsigned char)text[1]);
    if (length == 0 || !(isalnum((unsigned char)*text) || strchr("./_", *text) || negative) ||
        text[length - 1] == ' ' || strcasecmp(text, "null") == 0 || strncmp(text, "...", 3) == 0)
        return false;
    for (const char *c = text; *c; c++)
        if (*c < ' ' || *c > '~' || strchr(in_brackets ? ":#,[]{}?" : ":#", *c))
            return false;
    return true;
}

static void write_text(struct buffer *out, const char *text, bool in_brackets)
{
    if (can_be_plain(text, in_brackets)) {
        buffer_printf(out, "%s", text);
        return;
    }
    AUTO_FREE char *repaired = utf8_repair(text);
    buffer_printf(out, "\"");
    for (const unsigned char *c = (unsigned char *)repaired; *c; c++) {
        if (*c == '"' || *c == '\\') {
            buffer_printf(out, "\\%c", *c);
        } else if (*c < ' ' || *c == 0x7f) {
            buffer_printf(out, *c == '\n' ? "\\n" : "\\x%02x", *c);
        } else if (*c == 0xc2 && c[1] < 0xa0) { /* the second block of control characters */
            buffer_printf(out, "\\x%02x", *++c);
        } else if ((*c == 0xe2 && c[1] == 0x80 && (c[2] & 0xfe) == 0xa8) ||
                   (*c == 0xef && c[1] == 0xbf && c[2] >= 0xbe)) { /* line breaks, non-characters */
            buffer_printf(out, "\\u%04x", (*c & 0xf) << 12 | (c[1] & 0x3f) << 6 | (c[2] & 0x3f));
            c += 2;
        } else {
            buffer_add(out, c, 1);
        }
    }
    buffer_printf(out, "\"");
}

static void write_line(struct buffer *out, const struct node *node, bool in_brackets)
{
    if (node->kind == NODE_NULL) {
        buffer_printf(out, "null");
        return;
    }
    if (node->kind == NODE_TEXT) {
        write_text(out, node->text, in_brackets);
        return;
    }
    bool map = node->kind == NODE_MAP;
    buffer_printf(out, map ? "{" : "[");
    VEC_EACH (child, &node->children) {
        if (child != node->children.items)
            buffer_printf(out, ", ");
        if (map) {
            write_text(out, (*child)->key, true);
            buffer_printf(out, ": ");
        }
        write_line(out, *child, true);
    }
    buffer_printf(out, map ? "}" : "]");
}

char *node_format_line(const struct node *node)
{
    struct buffer out = {0};
    write_line(&out, node, false);
    return buffer_take(&out);
}

/* The first child goes on the current line, which is already indented. */
static void write_block(struct buffer *out, const struct node *node, int indent)
{
    VEC_EACH (each, &node->children) {
        const struct node *child = *each;
        if (each != node->children.items)
            buffer_printf(out, "%*s", indent, "");
        size_t start = out->size;
        if (node->kind == NODE_MAP)
            write_text(out, child->key, false);
        buffer_printf(out, node->kind == NODE_MAP ? ":" : "-");

        AUTO_FREE char *line = node_format_line(child);
        bool fits = indent + out->size - start + 1 + strlen(line) <= LINE_WIDTH;
        /* The launches read best as a list of blocks, however short they are. */
        bool outer_list = indent == 0 && child->kind == NODE_LIST;
        bool in_outer_list = indent == INDENT && node->kind == NODE_LIST;
        if (child->children.count == 0 || (fits && !outer_list && !in_outer_list)) {
            buffer_printf(out, " %s\n", line);
        } else {
            if (node->kind == NODE_MAP)
                buffer_printf(out, "\n%*s", indent + INDENT, "");
            else
                buffer_printf(out, " ");
            write_block(out, child, indent + INDENT);
        }
    }
}

char *document_format(const struct node *root)
{
    struct buffer out = {0};
    if (root->children.count > 0) {
        write_block(&out, root, 0);
    } else {
        write_line(&out, root, false);
        buffer_printf(&out, "\n");
    }
    return buffer_take(&out);
}
