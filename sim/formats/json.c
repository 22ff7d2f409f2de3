/* JSON as Python writes it. jansson refuses NaN, Infinity, lone surrogates and integers of over 64
 * bits, all of which are found in checkpoints: the state of numpy's generator has 128. */
#include <ctype.h>
#include <math.h>

#include "sim/formats/format.h"
#include "sim/formats/tree.h"

#define MAX_JSON_BYTES (64 << 20)
#define MAX_DEPTH 200
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACES " \t\r\n"
#define DIGITS "0123456789"

struct json_parser {
    const char *start, *at, *end; /* a NUL follows the end */
    struct value_tree *tree;
    struct error *error;
};

static int expected(const struct json_parser *parser, const char *what)
{
    int line = 1;
    for (const char *at = parser->start; at < parser->at; at++)
        line += *at == '\n';
    if (parser->at >= parser->end)
        return fail_as(parser->error, READ_TRUNCATED, "is cut short in line %d", line);
    return fail(parser->error, "is not JSON: line %d: expected %s", line, what);
}

static bool take(struct json_parser *parser, const char *word)
{
    parser->at += strspn(parser->at, SPACES);
    bool found = starts_with(parser->at, word);
    parser->at += found ? strlen(word) : 0;
    return found;
}

static long take_hex(struct json_parser *parser)
{
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)*parser->at))
            return -1;
        digits[i] = *parser->at++;
    }
    return strtol(digits, NULL, 16);
}

static int read_escape(struct json_parser *parser, struct buffer *text)
{
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    const char *simple = *parser->at ? strchr(written, *parser->at) : NULL;
    if (!simple && *parser->at != 'u')
        return expected(parser, "an escape");
    parser->at++;
    long code = simple ? meant[simple - written] : take_hex(parser);
    if (code < 0)
        return expected(parser, "four hexadecimal digits");
    if (code >> 10 == 0xd800 >> 10 && starts_with(parser->at, "\\u")) {
        struct json_parser ahead = {.at = parser->at + 2};
        long low = take_hex(&ahead);
        if (low >= 0xdc00 && low <= 0xdfff) {
            code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
            parser->at = ahead.at;
        }
    }
    utf8_add(text, code);
    return 0;
}

/* From after the opening quote. */
static int read_string(struct json_parser *parser, struct value_node **out)
{
    struct buffer text = {0};
    int result = 0;
    while (result == 0 && *parser->at != '"') {
        if ((unsigned char)*parser->at < ' ')
            result = expected(parser, "a closing quote");
        else if (*parser->at++ == '\\')
            result = read_escape(parser, &text);
        else
            buffer_add(&text, parser->at - 1, 1);
    }
    parser->at += result == 0;
    tree_set_text(parser->tree, *out = tree_add(parser->tree, VALUE_TEXT), text.data, text.size);
    buffer_free(&text);
    return result;
}

static int take_digits(struct json_parser *parser)
{
    size_t count = strspn(parser->at, DIGITS);
    parser->at += count;
    return count ? 0 : expected(parser, "a value");
}

static int read_number(struct json_parser *parser, struct value_node **out)
{
    const char *start = parser->at;
    parser->at += *parser->at == '-';
    if (*parser->at == '0')
        parser->at++;
    else
        TRY(take_digits(parser));
    const char *whole_end = parser->at;
    if (*parser->at == '.') {
        parser->at++;
        TRY(take_digits(parser));
    }
    if (*parser->at == 'e' || *parser->at == 'E') {
        parser->at += parser->at[1] == '+' || parser->at[1] == '-' ? 2 : 1;
        TRY(take_digits(parser));
    }
    if (parser->at == whole_end)
        *out = tree_add_integer(parser->tree, start, whole_end - start);
    else
        (*out = tree_add(parser->tree, VALUE_FLOAT))->real = strtod(start, NULL);
    return 0;
}

static int read_value(struct json_parser *parser, int depth, struct value_node **out);

static int read_items(struct json_parser *parser, int depth, struct value_node *node)
{
    bool keyed = node->kind == VALUE_MAP;
    const char *closing = keyed ? "}" : "]";
    if (depth == MAX_DEPTH)
        return fail_as(parser->error, READ_UNCHECKED, "nests its values too deeply to read them");
    if (take(parser, closing))
        return 0;
    do {
        if (keyed) {
            if (!take(parser, "\""))
                return expected(parser, "a key");
            TRY(read_string(parser, VEC_ADD(&node->items)));
            if (!take(parser, ":"))
                return expected(parser, "a colon");
        }
        TRY(read_value(parser, depth + 1, VEC_ADD(&node->items)));
    } while (take(parser, ","));
    return take(parser, closing) ? 0 : expected(parser, "a comma or a closing bracket");
}

static int read_value(struct json_parser *parser, int depth, struct value_node **out)
{
    static const struct {
        const char *word;
        struct value_node node;
    } words[] = {
        {"null", {VALUE_NULL}},
        {"true", {VALUE_BOOLEAN, .integer = 1}},
        {"false", {VALUE_BOOLEAN}},
        {"NaN", {VALUE_FLOAT, .real = NAN}},
        {"Infinity", {VALUE_FLOAT, .real = INFINITY}},
        {"-Infinity", {VALUE_FLOAT, .real = -INFINITY}},
    };
    TRY(tree_check_room(parser->tree, 0, parser->error));
    if (take(parser, "\""))
        return read_string(parser, out);
    if (take(parser, "{"))
        return read_items(parser, depth, *out = tree_add(parser->tree, VALUE_MAP));
    if (take(parser, "["))
        return read_items(parser, depth, *out = tree_add(parser->tree, VALUE_LIST));
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (take(parser, words[i].word)) {
            *(*out = tree_add(parser->tree, VALUE_NULL)) = words[i].node;
            return 0;
        }
        size_t left = parser->end - parser->at;
        if (left < strlen(words[i].word) && memcmp(parser->at, words[i].word, left) == 0)
            parser->at = parser->end; /* it is cut within the word */
    }
    return read_number(parser, out);
}

int json_read_tree(struct span bytes, struct value_tree *tree)
{
    struct buffer text = {0};
    int result = span_read_rest(&bytes, MAX_JSON_BYTES, &text);
    const char *start = buffer_text(&text);
    struct json_parser parser = {start, start, start + text.size, tree, bytes.error};
    if (result == 0) {
        take(&parser, BYTE_ORDER_MARK);
        result = read_value(&parser, 0, &tree->root);
    }
    if (result == 0 && take(&parser, "") && parser.at < parser.end)
        result = expected(&parser, "the end of the file");
    buffer_free(&text);
    return result;
}

static int read_json(struct reader *reader)
{
    struct value_tree tree = {0};
    int result = json_read_tree(reader->bytes, &tree);
    if (result == 0)
        reader_list_tree(reader, &tree, "");
    value_tree_free(&tree);
    return result;
}

static bool recognise(struct folder *folder, const char *path)
{
    char start[65] = {0};
    if (source_peek(folder, path, start, sizeof start - 1) < 0)
        return false;
    const char *at = start + (starts_with(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    at += strspn(at, SPACES);
    return *at && strchr("{[\"-" DIGITS, *at);
}

const struct file_format json_format = {
    "json",         .rank = 60, .pattern = "*.json", .read = read_json, .recognise = recognise,
    .guesses = true};
REGISTER_FORMAT(json_format)
