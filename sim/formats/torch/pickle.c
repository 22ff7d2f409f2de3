#include "sim/formats/torch/pickle.h"

#include <inttypes.h>

#define MAX_NODES (1 << 20)
#define MAX_DEPTH 32
#define MAX_KEY_BYTES 200
/* Two bytes of pickle can repeat a tensor, so its size does not bound the listing's. */
#define MAX_LISTING_BYTES (32 << 20)
#define TENSOR_BYTES 256

enum pickle_node_kind { NODE_OTHER, NODE_NUMBER, NODE_TEXT, NODE_LIST, NODE_MAP, NODE_TENSOR };

struct pickle_node;
typedef VEC(struct pickle_node *) nodes;

struct pickle_node {
    enum pickle_node_kind kind;
    bool visited;
    int64_t number;
    const char *text; /* in the pickle, `number` bytes long; a global's is its bare name */
    nodes items;      /* a map's keys and values alternate; a tensor has its type and its shape */
};

struct unpickler {
    const char *at, *end;
    nodes all, stack, memo;
    VEC(size_t) marks;
};

enum opcode_action {
    DO_REFUSE,
    DO_SKIP,
    DO_OTHER,
    DO_NUMBER,
    DO_TEXT,
    DO_GLOBAL,
    DO_MAP,
    DO_LIST,
    DO_EXTEND,
    DO_CALL,
    DO_BUILD,
    DO_MARK,
    DO_POP,
    DO_TOP,
    DO_PUT,
    DO_GET,
    DO_STOP,
};

#define TO_MARK (-1)

/* The opcodes of protocols 2 to 5. */
static const struct opcode {
    enum opcode_action action;
    int width;  /* of the number that follows it */
    bool sized; /* and that many bytes follow the number */
    int pops;
} opcodes[256] = {
    [0x80] = {DO_SKIP, 1},                 /* PROTO */
    [0x95] = {DO_SKIP, 8},                 /* FRAME */
    ['N'] = {DO_OTHER},                    /* NONE */
    [0x88] = {DO_OTHER},                   /* NEWTRUE */
    [0x89] = {DO_OTHER},                   /* NEWFALSE */
    ['G'] = {DO_OTHER, 8},                 /* BINFLOAT */
    ['C'] = {DO_OTHER, 1, true},           /* SHORT_BINBYTES */
    ['B'] = {DO_OTHER, 4, true},           /* BINBYTES */
    [0x8e] = {DO_OTHER, 8, true},          /* BINBYTES8 */
    [0x96] = {DO_OTHER, 8, true},          /* BYTEARRAY8 */
    [0x8b] = {DO_OTHER, 4, true},          /* LONG4 */
    ['K'] = {DO_NUMBER, 1},                /* BININT1 */
    ['M'] = {DO_NUMBER, 2},                /* BININT2 */
    ['J'] = {DO_NUMBER, 4},                /* BININT */
    [0x8a] = {DO_NUMBER, 1, true},         /* LONG1 */
    ['U'] = {DO_TEXT, 1, true},            /* SHORT_BINSTRING */
    ['T'] = {DO_TEXT, 4, true},            /* BINSTRING */
    [0x8c] = {DO_TEXT, 1, true},           /* SHORT_BINUNICODE */
    ['X'] = {DO_TEXT, 4, true},            /* BINUNICODE */
    ['c'] = {DO_GLOBAL},                   /* GLOBAL */
    [0x93] = {DO_TOP, .pops = 2},          /* STACK_GLOBAL */
    ['Q'] = {DO_TOP, .pops = 1},           /* BINPERSID */
    ['}'] = {DO_MAP},                      /* EMPTY_DICT */
    [']'] = {DO_LIST},                     /* EMPTY_LIST */
    [')'] = {DO_LIST},                     /* EMPTY_TUPLE */
    [0x8f] = {DO_LIST},                    /* EMPTY_SET */
    [0x85] = {DO_LIST, .pops = 1},         /* TUPLE1 */
    [0x86] = {DO_LIST, .pops = 2},         /* TUPLE2 */
    [0x87] = {DO_LIST, .pops = 3},         /* TUPLE3 */
    ['t'] = {DO_LIST, .pops = TO_MARK},    /* TUPLE */
    [0x91] = {DO_LIST, .pops = TO_MARK},   /* FROZENSET */
    ['a'] = {DO_EXTEND, .pops = 1},        /* APPEND */
    ['s'] = {DO_EXTEND, .pops = 2},        /* SETITEM */
    ['e'] = {DO_EXTEND, .pops = TO_MARK},  /* APPENDS */
    ['u'] = {DO_EXTEND, .pops = TO_MARK},  /* SETITEMS */
    [0x90] = {DO_EXTEND, .pops = TO_MARK}, /* ADDITEMS */
    ['R'] = {DO_CALL, .pops = 2},          /* REDUCE */
    [0x81] = {DO_CALL, .pops = 2},         /* NEWOBJ */
    [0x92] = {DO_CALL, .pops = 3},         /* NEWOBJ_EX */
    ['b'] = {DO_BUILD, .pops = 1},         /* BUILD */
    ['('] = {DO_MARK},                     /* MARK */
    ['0'] = {DO_POP, .pops = 1},           /* POP */
    ['1'] = {DO_POP, .pops = TO_MARK},     /* POP_MARK */
    ['q'] = {DO_PUT, 1},                   /* BINPUT */
    ['r'] = {DO_PUT, 4},                   /* LONG_BINPUT */
    [0x94] = {DO_PUT},                     /* MEMOIZE */
    ['h'] = {DO_GET, 1},                   /* BINGET */
    ['j'] = {DO_GET, 4},                   /* LONG_BINGET */
    ['.'] = {DO_STOP},                     /* STOP */
};

static struct pickle_node *new_node(struct unpickler *unpickler, enum pickle_node_kind kind,
                                    int64_t number, const char *text)
{
    struct pickle_node *node = xmalloc(sizeof *node);
    *node = (struct pickle_node){.kind = kind, .number = number, .text = text};
    VEC_PUSH(&unpickler->all, node);
    return node;
}

static bool is_text(const struct pickle_node *node, const char *text)
{
    return node && node->kind == NODE_TEXT && (size_t)node->number == strlen(text) &&
           memcmp(node->text, text, node->number) == 0;
}

static struct pickle_node *item(const struct pickle_node *list, size_t index)
{
    return list && list->kind == NODE_LIST && index < list->items.count ? list->items.items[index]
                                                                        : NULL;
}

/* What a call would give. Any unknown object is taken for a map, as its state usually is. */
static struct pickle_node *result_of(struct unpickler *unpickler,
                                     const struct pickle_node *function,
                                     const struct pickle_node *arguments)
{
    if (is_text(function, "_rebuild_from_type_v2")) {
        function = item(arguments, 0);
        arguments = item(arguments, 2);
    }
    struct pickle_node *first = item(arguments, 0), *shape = item(arguments, 2);
    if (first && (is_text(function, "_rebuild_parameter") ||
                  is_text(function, "_rebuild_parameter_with_state")))
        return first;
    struct pickle_node *type = is_text(function, "_rebuild_tensor_v2")   ? item(first, 1)
                               : is_text(function, "_rebuild_tensor_v3") ? item(arguments, 6)
                                                                         : NULL;
    if (!type || !shape)
        return new_node(unpickler, NODE_MAP, 0, NULL);
    struct pickle_node *tensor = new_node(unpickler, NODE_TENSOR, 0, NULL);
    VEC_PUSH(&tensor->items, type);
    VEC_PUSH(&tensor->items, shape);
    return tensor;
}

static struct pickle_node *take_global(struct unpickler *unpickler)
{
    const char *module_end = memchr(unpickler->at, '\n', unpickler->end - unpickler->at);
    const char *end =
        module_end ? memchr(module_end + 1, '\n', unpickler->end - module_end - 1) : NULL;
    if (!end)
        return NULL;
    unpickler->at = end + 1;
    return new_node(unpickler, NODE_TEXT, end - module_end - 1, module_end + 1);
}

struct operands {
    uint64_t number;
    const char *bytes;
    struct pickle_node **popped;
    size_t count;
};

static int take_operands(struct unpickler *unpickler, const struct opcode *opcode,
                         struct operands *got)
{
    if (opcode->width > unpickler->end - unpickler->at)
        return -1;
    got->number = little_endian(unpickler->at, opcode->width);
    got->bytes = unpickler->at += opcode->width;
    if (opcode->sized && got->number > (uint64_t)(unpickler->end - unpickler->at))
        return -1;
    unpickler->at += opcode->sized ? got->number : 0;
    got->count = opcode->pops;
    if (opcode->pops == TO_MARK && unpickler->marks.count)
        got->count = unpickler->stack.count - unpickler->marks.items[--unpickler->marks.count];
    if (got->count > unpickler->stack.count)
        return -1;
    unpickler->stack.count -= got->count;
    got->popped = unpickler->stack.items + unpickler->stack.count;
    return 0;
}

static struct pickle_node *extend(struct pickle_node *node, const struct operands *got)
{
    for (size_t i = 0; i < got->count; i++)
        VEC_PUSH(&node->items, got->popped[i]);
    return node;
}

/* The node that the opcode pushes, or NULL. */
static struct pickle_node *make(struct unpickler *unpickler, const struct opcode *opcode,
                                const struct operands *got)
{
    switch (opcode->action) {
    case DO_OTHER:
        return new_node(unpickler, NODE_OTHER, 0, NULL);
    case DO_NUMBER:
        if (!opcode->sized)
            return new_node(unpickler, NODE_NUMBER, (int32_t)got->number, NULL);
        if (got->number > 8)
            return new_node(unpickler, NODE_OTHER, 0, NULL);
        return new_node(unpickler, NODE_NUMBER, little_endian(got->bytes, got->number), NULL);
    case DO_TEXT:
        return new_node(unpickler, NODE_TEXT, got->number, got->bytes);
    case DO_GLOBAL:
        return take_global(unpickler);
    case DO_MAP:
        return new_node(unpickler, NODE_MAP, 0, NULL);
    case DO_LIST:
        return extend(new_node(unpickler, NODE_LIST, 0, NULL), got);
    case DO_CALL:
        return got->count >= 2 ? result_of(unpickler, got->popped[0], got->popped[1]) : NULL;
    case DO_TOP:
        return got->count ? got->popped[got->count - 1] : NULL;
    case DO_GET:
        return got->number < unpickler->memo.count ? unpickler->memo.items[got->number] : NULL;
    default:
        return NULL;
    }
}

static int obey(struct unpickler *unpickler, const struct opcode *opcode,
                const struct operands *got)
{
    struct pickle_node *top = unpickler->stack.items[unpickler->stack.count - 1], *made;
    switch (opcode->action) {
    case DO_SKIP:
    case DO_POP:
        return 0;
    case DO_MARK:
        VEC_PUSH(&unpickler->marks, unpickler->stack.count);
        return 0;
    case DO_BUILD: /* the state becomes a value without a key */
        VEC_PUSH(&top->items, unpickler->all.items[0]);
        /* fall through */
    case DO_EXTEND:
        extend(top, got);
        return 0;
    case DO_PUT: /* Python numbers its memo in order */
        if (opcode->width && got->number != unpickler->memo.count)
            return -1;
        VEC_PUSH(&unpickler->memo, top);
        return 0;
    default:
        if (!(made = make(unpickler, opcode, got)))
            return -1;
        VEC_PUSH(&unpickler->stack, made);
        return 0;
    }
}

/* Gives the pickled value, or NULL. */
static struct pickle_node *follow(struct unpickler *unpickler)
{
    VEC_PUSH(&unpickler->stack,
             new_node(unpickler, NODE_OTHER, 0, NULL)); /* so there is always a top */
    while (unpickler->at < unpickler->end && unpickler->all.count < MAX_NODES) {
        const struct opcode *opcode = &opcodes[(uint8_t)*unpickler->at++];
        struct operands got;
        if (opcode->action == DO_STOP)
            return unpickler->stack.items[unpickler->stack.count - 1];
        if (take_operands(unpickler, opcode, &got) < 0 || !unpickler->stack.count ||
            obey(unpickler, opcode, &got) < 0)
            break;
    }
    return NULL;
}

static void add_tensor(const struct pickle_node *node, const char *name, part_list *parts)
{
    static const char *const types[][2] = {
        {"FloatStorage", "F32"},
        {"DoubleStorage", "F64"},
        {"HalfStorage", "F16"},
        {"BFloat16Storage", "BF16"},
        {"LongStorage", "I64"},
        {"IntStorage", "I32"},
        {"ShortStorage", "I16"},
        {"CharStorage", "I8"},
        {"ByteStorage", "U8"},
        {"BoolStorage", "BOOL"},
        {"ComplexFloatStorage", "C64"},
        {"ComplexDoubleStorage", "C128"},
        {"float8_e4m3fn", "F8_E4M3"},
        {"float8_e5m2", "F8_E5M2"},
        {"uint16", "U16"},
        {"uint32", "U32"},
        {"uint64", "U64"},
    };
    const char *dtype = "OTHER";
    for (size_t i = 0; i < COUNT_OF(types); i++)
        dtype = is_text(node->items.items[0], types[i][0]) ? types[i][1] : dtype;
    struct part *tensor = part_add_tensor(parts, name, dtype);
    const struct pickle_node *size;
    for (size_t i = 0; i < MAX_DIMENSIONS && (size = item(node->items.items[1], i)); i++)
        VEC_PUSH(&tensor->shape, size->number);
}

static char *child_name(const char *parent, const struct pickle_node *key, size_t index)
{
    const char *dot = *parent && !ends_with(parent, ":") ? "." : "";
    if (!key || key->kind == NODE_NUMBER)
        return xasprintf("%s%s%" PRId64, parent, dot, key ? key->number : (int64_t)index);
    if (key->kind != NODE_TEXT)
        return xstrdup(parent);
    int length = key->number < MAX_KEY_BYTES ? (int)key->number : MAX_KEY_BYTES;
    return xasprintf("%s%s%.*s", parent, dot, length, key->text);
}

/* Takes what it allocates from `budget`, and stops once that is negative. */
static void collect(struct pickle_node *node, const char *name, int depth, int64_t *budget,
                    part_list *parts)
{
    *budget -= (int64_t)strlen(name);
    if (node->kind == NODE_TENSOR) {
        *budget -= TENSOR_BYTES + sizeof(int64_t) * node->items.items[1]->items.count;
        add_tensor(node, name, parts);
        return;
    }
    if (node->visited || depth == MAX_DEPTH)
        return;
    node->visited = true; /* pickles may share and loop */
    bool keyed = node->kind == NODE_MAP;
    for (size_t i = keyed; i < node->items.count && *budget >= 0; i += 1 + keyed) {
        if (!node->items.items[i]->items.count)
            continue;
        char *child = child_name(name, keyed ? node->items.items[i - 1] : NULL, i);
        collect(node->items.items[i], child, depth + 1, budget, parts);
        free(child);
    }
}

int pickle_list_tensors(const struct buffer *pickle, part_list *parts, struct error *error)
{
    const char *start = buffer_text(pickle);
    struct unpickler unpickler = {start, start + pickle->size};
    struct pickle_node *value = follow(&unpickler);
    int64_t budget = MAX_LISTING_BYTES;
    int result = 0;
    if (value)
        collect(value, "", 0, &budget, parts);
    else
        result = fail_as(error, READ_UNCHECKED,
                         "has a pickle that was not followed past byte %td, so its tensors are "
                         "not listed",
                         unpickler.at - start);
    if (budget < 0)
        result = fail_as(error, READ_UNCHECKED, "has too many tensors to list them all");
    VEC_EACH (node, &unpickler.all) {
        VEC_FREE(&(*node)->items);
        free(*node);
    }
    VEC_FREE(&unpickler.all);
    VEC_FREE(&unpickler.stack);
    VEC_FREE(&unpickler.memo);
    VEC_FREE(&unpickler.marks);
    return result;
}
