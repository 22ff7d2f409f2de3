#include "sim/formats/python/pickle.h"

#include <inttypes.h>

#include "runtime/base/rng.h"
#include "sim/base/digest_map.h"
#include "sim/base/text.h"
#include "sim/formats/python/numpy.h"

#define MAX_OPCODES (16 << 20)
#define MAX_HELD_BYTES 4096 /* longer strings of bytes stay in the file */
#define MAX_NAME_BYTES 1024
#define HIGHEST_PROTOCOL 5

struct unpickler {
    struct span *bytes;
    struct value_tree *tree;
    value_nodes stack, memo;
    struct digest_map memo_places;
    VEC(size_t) marks;
    /* The current opcode's operands. */
    uint64_t number;
    struct span data;
    struct buffer line;
    value_nodes popped;
};

enum opcode_action {
    DO_REFUSE,
    DO_SKIP,
    DO_PROTOCOL,
    DO_EXTERNAL,
    DO_NEW,
    DO_TRUE,
    DO_INTEGER,
    DO_LONG,
    DO_FLOAT,
    DO_STRING,
    DO_REPR,
    DO_UNICODE,
    DO_GLOBAL,
    DO_INSTANCE,
    DO_OBJECT,
    DO_CALL,
    DO_PERSISTENT,
    DO_EXTEND,
    DO_BUILD,
    DO_MARK,
    DO_POP,
    DO_DUPLICATE,
    DO_PUT,
    DO_GET,
    DO_STOP,
};

#define TO_MARK (-1)
#define LINE (-1)

static const struct opcode {
    enum opcode_action action;
    int width;  /* of the number that follows it, or LINE */
    bool sized; /* and that many bytes follow the number */
    int pops;
    enum value_kind kind;
} opcodes[256] = {
    [0x80] = {DO_PROTOCOL, 1},                                /* PROTO */
    [0x95] = {DO_SKIP, 8},                                    /* FRAME */
    [0x98] = {DO_SKIP},                                       /* READONLY_BUFFER */
    [0x97] = {DO_EXTERNAL},                                   /* NEXT_BUFFER */
    [0x82] = {DO_EXTERNAL, 1},                                /* EXT1 */
    [0x83] = {DO_EXTERNAL, 2},                                /* EXT2 */
    [0x84] = {DO_EXTERNAL, 4},                                /* EXT4 */
    ['N'] = {DO_NEW, .kind = VALUE_NULL},                     /* NONE */
    [0x88] = {DO_TRUE},                                       /* NEWTRUE */
    [0x89] = {DO_NEW, .kind = VALUE_BOOLEAN},                 /* NEWFALSE */
    ['F'] = {DO_FLOAT, LINE},                                 /* FLOAT */
    ['G'] = {DO_FLOAT, 8},                                    /* BINFLOAT */
    ['I'] = {DO_INTEGER, LINE},                               /* INT */
    ['L'] = {DO_INTEGER, LINE},                               /* LONG */
    ['K'] = {DO_INTEGER, 1},                                  /* BININT1 */
    ['M'] = {DO_INTEGER, 2},                                  /* BININT2 */
    ['J'] = {DO_INTEGER, 4},                                  /* BININT */
    [0x8a] = {DO_LONG, 1, true, .kind = VALUE_BYTES},         /* LONG1 */
    [0x8b] = {DO_LONG, 4, true, .kind = VALUE_BYTES},         /* LONG4 */
    ['C'] = {DO_STRING, 1, true, .kind = VALUE_BYTES},        /* SHORT_BINBYTES */
    ['B'] = {DO_STRING, 4, true, .kind = VALUE_BYTES},        /* BINBYTES */
    [0x8e] = {DO_STRING, 8, true, .kind = VALUE_BYTES},       /* BINBYTES8 */
    [0x96] = {DO_STRING, 8, true, .kind = VALUE_BYTES},       /* BYTEARRAY8 */
    ['U'] = {DO_STRING, 1, true, .kind = VALUE_TEXT},         /* SHORT_BINSTRING */
    ['T'] = {DO_STRING, 4, true, .kind = VALUE_TEXT},         /* BINSTRING */
    [0x8c] = {DO_STRING, 1, true, .kind = VALUE_TEXT},        /* SHORT_BINUNICODE */
    ['X'] = {DO_STRING, 4, true, .kind = VALUE_TEXT},         /* BINUNICODE */
    [0x8d] = {DO_STRING, 8, true, .kind = VALUE_TEXT},        /* BINUNICODE8 */
    ['S'] = {DO_REPR, LINE},                                  /* STRING */
    ['V'] = {DO_UNICODE, LINE},                               /* UNICODE */
    ['c'] = {DO_GLOBAL, LINE},                                /* GLOBAL */
    [0x93] = {DO_GLOBAL, .pops = 2},                          /* STACK_GLOBAL */
    ['P'] = {DO_PERSISTENT, LINE},                            /* PERSID */
    ['Q'] = {DO_PERSISTENT, .pops = 1},                       /* BINPERSID */
    ['}'] = {DO_NEW, .kind = VALUE_MAP},                      /* EMPTY_DICT */
    ['d'] = {DO_NEW, .pops = TO_MARK, .kind = VALUE_MAP},     /* DICT */
    [']'] = {DO_NEW, .kind = VALUE_LIST},                     /* EMPTY_LIST */
    ['l'] = {DO_NEW, .pops = TO_MARK, .kind = VALUE_LIST},    /* LIST */
    [')'] = {DO_NEW, .kind = VALUE_LIST},                     /* EMPTY_TUPLE */
    [0x85] = {DO_NEW, .pops = 1, .kind = VALUE_LIST},         /* TUPLE1 */
    [0x86] = {DO_NEW, .pops = 2, .kind = VALUE_LIST},         /* TUPLE2 */
    [0x87] = {DO_NEW, .pops = 3, .kind = VALUE_LIST},         /* TUPLE3 */
    ['t'] = {DO_NEW, .pops = TO_MARK, .kind = VALUE_LIST},    /* TUPLE */
    [0x8f] = {DO_NEW, .kind = VALUE_SET},                     /* EMPTY_SET */
    [0x91] = {DO_NEW, .pops = TO_MARK, .kind = VALUE_SET},    /* FROZENSET */
    ['a'] = {DO_EXTEND, .pops = 1, .kind = VALUE_LIST},       /* APPEND */
    ['e'] = {DO_EXTEND, .pops = TO_MARK, .kind = VALUE_LIST}, /* APPENDS */
    ['s'] = {DO_EXTEND, .pops = 2, .kind = VALUE_MAP},        /* SETITEM */
    ['u'] = {DO_EXTEND, .pops = TO_MARK, .kind = VALUE_MAP},  /* SETITEMS */
    [0x90] = {DO_EXTEND, .pops = TO_MARK, .kind = VALUE_SET}, /* ADDITEMS */
    ['R'] = {DO_CALL, .pops = 2},                             /* REDUCE */
    [0x81] = {DO_CALL, .pops = 2},                            /* NEWOBJ */
    [0x92] = {DO_OBJECT, .pops = 3},                          /* NEWOBJ_EX */
    ['o'] = {DO_OBJECT, .pops = TO_MARK},                     /* OBJ */
    ['i'] = {DO_INSTANCE, LINE, .pops = TO_MARK},             /* INST */
    ['b'] = {DO_BUILD, .pops = 1},                            /* BUILD */
    ['('] = {DO_MARK},                                        /* MARK */
    ['0'] = {DO_POP},                                         /* POP */
    ['1'] = {DO_SKIP, .pops = TO_MARK},                       /* POP_MARK */
    ['2'] = {DO_DUPLICATE},                                   /* DUP */
    ['p'] = {DO_PUT, LINE},                                   /* PUT */
    ['q'] = {DO_PUT, 1},                                      /* BINPUT */
    ['r'] = {DO_PUT, 4},                                      /* LONG_BINPUT */
    [0x94] = {DO_PUT},                                        /* MEMOIZE */
    ['g'] = {DO_GET, LINE},                                   /* GET */
    ['h'] = {DO_GET, 1},                                      /* BINGET */
    ['j'] = {DO_GET, 4},                                      /* LONG_BINGET */
    ['.'] = {DO_STOP, .pops = 1},                             /* STOP */
};

static int malformed(const struct unpickler *unpickler)
{
    return fail(unpickler->bytes->error, "has a pickle that makes no sense before byte %" PRIu64,
                unpickler->bytes->at);
}

/* Appends to the line. */
static int read_line(struct unpickler *unpickler)
{
    for (const uint8_t *end = NULL; !end;) {
        const uint8_t *data;
        size_t size;
        struct span ahead = *unpickler->bytes;
        ahead.end = ahead.end - ahead.at > 256 ? ahead.at + 256 : ahead.end;
        TRY(span_view(&ahead, &data, &size));
        end = memchr(data, '\n', size);
        size = end ? (size_t)(end - data) : size;
        TRY(tree_check_room(unpickler->tree, unpickler->line.size + size, ahead.error));
        buffer_add(&unpickler->line, data, size);
        unpickler->bytes->at += size + (end != NULL);
    }
    return 0;
}

static size_t stack_floor(const struct unpickler *unpickler)
{
    return unpickler->marks.count ? unpickler->marks.items[unpickler->marks.count - 1] : 0;
}

static struct value_node *top_of(const struct unpickler *unpickler)
{
    const value_nodes *stack = &unpickler->stack;
    return stack->count > stack_floor(unpickler) ? stack->items[stack->count - 1] : NULL;
}

static int take_operands(struct unpickler *unpickler, const struct opcode *opcode)
{
    unpickler->line.size = unpickler->popped.count = 0;
    if (opcode->width == LINE) {
        buffer_extend(&unpickler->line, 0); /* so that an empty line is an empty text */
        TRY(read_line(unpickler));
        unpickler->number = strtoull(unpickler->line.data, NULL, 10);
    } else {
        TRY(span_number(unpickler->bytes, opcode->width, &unpickler->number));
    }
    if (opcode->sized)
        TRY(span_take(unpickler->bytes, unpickler->number, &unpickler->data));
    size_t above = unpickler->stack.count - stack_floor(unpickler);
    size_t count = opcode->pops == TO_MARK ? above : (size_t)opcode->pops;
    if (count > above || (opcode->pops == TO_MARK && !unpickler->marks.count) ||
        (opcode->kind == VALUE_MAP && count % 2))
        return malformed(unpickler);
    unpickler->marks.count -= opcode->pops == TO_MARK;
    unpickler->stack.count -= count;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&unpickler->popped, unpickler->stack.items[unpickler->stack.count + i]);
    return 0;
}

/* Gives the node what was popped, but for the first `skipped`. */
static struct value_node *extend(const struct unpickler *unpickler, struct value_node *node,
                                 size_t skipped)
{
    for (size_t i = skipped; i < unpickler->popped.count; i++)
        VEC_PUSH(&node->items, unpickler->popped.items[i]);
    return node;
}

static int make_string(struct unpickler *unpickler, const struct opcode *opcode,
                       struct value_node **made)
{
    struct value_node *node = *made = tree_add(unpickler->tree, opcode->kind);
    const struct source *source = unpickler->data.source;
    node->size = unpickler->number;
    if (opcode->kind == VALUE_BYTES && node->size > MAX_HELD_BYTES && !source->memory) {
        node->integer = (int64_t)(source->base + unpickler->data.at);
        return 0;
    }
    TRY(tree_check_room(unpickler->tree, node->size, unpickler->data.error));
    tree_set_text(unpickler->tree, node, NULL, node->size);
    TRY(span_read(&unpickler->data, node->text, node->size));
    if (opcode->action == DO_LONG)
        python_set_long(unpickler->tree, node);
    return 0;
}

static struct value_node *make_escaped(struct unpickler *unpickler, bool is_repr)
{
    const struct buffer *line = &unpickler->line;
    if (is_repr && line->size < 2)
        return NULL;
    struct value_node *node = tree_add(unpickler->tree, VALUE_TEXT);
    struct buffer text = {0};
    python_unescape(line->data + is_repr, line->size - (is_repr ? 2 : 0), is_repr, &text);
    tree_set_text(unpickler->tree, node, text.data, text.size);
    buffer_free(&text);
    return node;
}

static struct value_node *make_integer(struct unpickler *unpickler, const struct opcode *opcode)
{
    const char *line = opcode->width == LINE ? unpickler->line.data : NULL;
    if (!line || strcmp(line, "00") == 0 || strcmp(line, "01") == 0) {
        struct value_node *node = tree_add(unpickler->tree, line ? VALUE_BOOLEAN : VALUE_INTEGER);
        node->integer = (int32_t)unpickler->number;
        return node;
    }
    size_t sign = *line == '-', size = sign + strspn(line + sign, "0123456789");
    if (size == sign || size + (line[size] == 'L') != unpickler->line.size)
        return NULL;
    return tree_add_integer(unpickler->tree, line, size);
}

static struct value_node *make_float(struct unpickler *unpickler, const struct opcode *opcode)
{
    struct value_node *node = tree_add(unpickler->tree, VALUE_FLOAT);
    char *end = NULL;
    node->integer = (int64_t)__builtin_bswap64(unpickler->number); /* the bits of `real` */
    if (opcode->width == LINE)
        node->real = strtod(unpickler->line.data, &end);
    return end && (*end || end == unpickler->line.data) ? NULL : node;
}

/* Protocols up to 2 use the modules' names from Python 2. */
static int make_global(struct unpickler *unpickler, const struct opcode *opcode,
                       struct value_node **made)
{
    static const char *const renamed[][2] = {
        {"__builtin__.", "builtins."}, {"copy_reg.", "copyreg."}, {"numpy.core.", "numpy._core."}};
    struct buffer *name = &unpickler->line;
    if (opcode->width == LINE) {
        buffer_add(name, ".", 1);
        TRY(read_line(unpickler));
    }
    for (size_t i = 0; opcode->width != LINE && i < 2; i++) {
        if (unpickler->popped.items[i]->kind != VALUE_TEXT)
            return malformed(unpickler);
        buffer_printf(name, "%s%.*s", i ? "." : "", MAX_NAME_BYTES,
                      unpickler->popped.items[i]->text);
    }
    const char *module = "", *rest = name->data;
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (starts_with(name->data, renamed[i][0])) {
            module = renamed[i][1];
            rest += strlen(renamed[i][0]);
        }
    char *text = xasprintf("%s%.*s", module, MAX_NAME_BYTES, rest);
    tree_set_text(unpickler->tree, *made = tree_add(unpickler->tree, VALUE_GLOBAL), text,
                  strlen(text));
    free(text);
    return 0;
}

static struct value_node *make_persistent(struct unpickler *unpickler)
{
    struct value_node *id =
        unpickler->popped.count ? unpickler->popped.items[0] : make_escaped(unpickler, false);
    struct value_node *node = tree_add(unpickler->tree, VALUE_OBJECT);
    tree_set_text(unpickler->tree, node, PERSISTENT_ID, strlen(PERSISTENT_ID));
    node->arguments = id;
    return node;
}

static struct value_node *recall(const struct unpickler *unpickler)
{
    size_t *place = digest_map_find(&unpickler->memo_places, rng_derive(0, unpickler->number));
    return place ? unpickler->memo.items[*place] : NULL;
}

/* For the opcodes that push a node. It stays NULL if the operands are wrong. */
static int make(struct unpickler *unpickler, const struct opcode *opcode, struct value_node **made)
{
    struct value_tree *tree = unpickler->tree;
    struct value_node **popped = unpickler->popped.items;
    switch (opcode->action) {
    case DO_STRING:
    case DO_LONG:
        return make_string(unpickler, opcode, made);
    case DO_GLOBAL:
        return make_global(unpickler, opcode, made);
    case DO_INSTANCE:
        TRY(make_global(unpickler, opcode, made));
        *made = python_call(tree, *made, extend(unpickler, tree_add(tree, VALUE_LIST), 0));
        break;
    case DO_OBJECT:
        if (unpickler->popped.count)
            *made = python_call(tree, popped[0], extend(unpickler, tree_add(tree, VALUE_LIST), 1));
        break;
    case DO_CALL:
        *made = python_call(tree, popped[0], popped[1]);
        break;
    case DO_NEW:
        *made = extend(unpickler, tree_add(tree, opcode->kind), 0);
        break;
    case DO_TRUE:
        (*made = tree_add(tree, VALUE_BOOLEAN))->integer = 1;
        break;
    case DO_INTEGER:
        *made = make_integer(unpickler, opcode);
        break;
    case DO_FLOAT:
        *made = make_float(unpickler, opcode);
        break;
    case DO_REPR:
    case DO_UNICODE:
        *made = make_escaped(unpickler, opcode->action == DO_REPR);
        break;
    case DO_PERSISTENT:
        *made = make_persistent(unpickler);
        break;
    case DO_DUPLICATE:
        *made = top_of(unpickler);
        break;
    case DO_GET:
        *made = recall(unpickler);
        break;
    default:
        break;
    }
    return 0;
}

/* PyTorch notes the version of each module's code on a state_dict, which is no training state. A
 * hook may note more there. */
static bool holds_only_versions(const struct value_node *state)
{
    const struct value_node *modules = value_field(state, "_metadata");
    if (state->items.count != 2 || !modules || modules->kind != VALUE_MAP)
        return false;
    for (size_t i = 1; i < modules->items.count; i += 2) {
        const struct value_node *notes = modules->items.items[i];
        if (notes->items.count != 2 || !value_field(notes, "version"))
            return false;
    }
    return true;
}

/* For the opcodes that act on the top of the stack. */
static bool change(struct unpickler *unpickler, const struct opcode *opcode, struct value_node *top)
{
    if (opcode->action == DO_PUT) {
        uint64_t key = opcode->width ? unpickler->number : unpickler->memo_places.count;
        digest_map_put(&unpickler->memo_places, rng_derive(0, key), unpickler->memo.count);
        VEC_PUSH(&unpickler->memo, top);
        return true;
    }
    if (opcode->action == DO_BUILD) {
        struct value_node *state = unpickler->popped.items[0];
        if (top->kind != VALUE_MAP || !holds_only_versions(state))
            top->state = state;
        return true;
    }
    top->keyed |= opcode->kind == VALUE_MAP;
    extend(unpickler, top, 0);
    return top->kind == opcode->kind || top->kind == VALUE_OBJECT;
}

static int obey(struct unpickler *unpickler, const struct opcode *opcode)
{
    struct value_node *top = top_of(unpickler), *made = NULL;
    struct error *error = unpickler->bytes->error;
    switch (opcode->action) {
    case DO_SKIP:
        return 0;
    case DO_PROTOCOL:
        if (unpickler->number > HIGHEST_PROTOCOL)
            return fail_as(error, READ_UNCHECKED, "has a pickle of an unknown protocol");
        return 0;
    case DO_EXTERNAL:
        return fail_as(error, READ_UNCHECKED, "has a pickle that refers to values outside it");
    case DO_MARK:
        VEC_PUSH(&unpickler->marks, unpickler->stack.count);
        return 0;
    case DO_POP: /* in protocol 0 it also drops a mark */
        if (!top && !unpickler->marks.count)
            return malformed(unpickler);
        --*(top ? &unpickler->stack.count : &unpickler->marks.count);
        return 0;
    case DO_PUT:
    case DO_BUILD:
    case DO_EXTEND:
        return top && change(unpickler, opcode, top) ? 0 : malformed(unpickler);
    default:
        TRY(make(unpickler, opcode, &made));
        if (!made)
            return malformed(unpickler);
        VEC_PUSH(&unpickler->stack, made);
        return 0;
    }
}

static int follow(struct unpickler *unpickler)
{
    for (int count = 0; count < MAX_OPCODES; count++) {
        uint64_t code;
        TRY(tree_check_room(unpickler->tree, 0, unpickler->bytes->error));
        TRY(span_number(unpickler->bytes, 1, &code));
        const struct opcode *opcode = &opcodes[code];
        TRY(take_operands(unpickler, opcode));
        if (opcode->action == DO_STOP) {
            unpickler->tree->root = unpickler->popped.items[0];
            return unpickler->stack.count ? malformed(unpickler) : 0;
        }
        TRY(obey(unpickler, opcode));
    }
    return fail_as(unpickler->bytes->error, READ_UNCHECKED, "has too long a pickle to follow");
}

int pickle_read_tree(struct span *bytes, struct value_tree *tree)
{
    struct unpickler unpickler = {bytes, tree};
    size_t first = tree->nodes.count;
    int result = follow(&unpickler);
    VEC_FREE(&unpickler.stack);
    VEC_FREE(&unpickler.memo);
    VEC_FREE(&unpickler.marks);
    VEC_FREE(&unpickler.popped);
    digest_map_free(&unpickler.memo_places);
    buffer_free(&unpickler.line);
    for (size_t i = first; result == 0 && i < tree->nodes.count; i++) {
        numpy_resolve(tree, tree->nodes.items[i]);
        result = tree_check_room(tree, 0, bytes->error);
    }
    return result;
}
