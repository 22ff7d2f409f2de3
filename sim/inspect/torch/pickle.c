#include "sim/inspect/torch/pickle.h"

#include <inttypes.h>

#include "sim/inspect/source.h"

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

struct machine {
    const char *at, *end;
    nodes all, stack, memo;
    VEC(size_t) marks;
};

enum action {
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
    enum action action;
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

static struct pickle_node *new_node(struct machine *machine, enum pickle_node_kind kind,
                                    int64_t number, const char *text)
{
    struct pickle_node *node = xmalloc(sizeof *node);
    *node = (struct pickle_node){.kind = kind, .number = number, .text = text};
    VEC_PUSH(&machine->all, node);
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
static struct pickle_node *result_of(struct machine *machine, const struct pickle_node *function,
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
        return new_node(machine, NODE_MAP, 0, NULL);
    struct pickle_node *tensor = new_node(machine, NODE_TENSOR, 0, NULL);
    VEC_PUSH(&tensor->items, type);
    VEC_PUSH(&tensor->items, shape);
    return tensor;
}

static struct pickle_node *take_global(struct machine *machine)
{
    const char *module_end = memchr(machine->at, '\n', machine->end - machine->at);
    const char *end =
        module_end ? memchr(module_end + 1, '\n', machine->end - module_end - 1) : NULL;
    if (!end)
        return NULL;
    machine->at = end + 1;
    return new_node(machine, NODE_TEXT, end - module_end - 1, module_end + 1);
}

struct operands {
    uint64_t number;
    const char *bytes;
    struct pickle_node **popped;
    size_t count;
};

static int take_operands(struct machine *machine, const struct opcode *opcode, struct operands *got)
{
    if (opcode->width > machine->end - machine->at)
        return -1;
    got->number = little_endian(machine->at, opcode->width);
    got->bytes = machine->at += opcode->width;
    if (opcode->sized && got->number > (uint64_t)(machine->end - machine->at))
        return -1;
    machine->at += opcode->sized ? got->number : 0;
    got->count = opcode->pops;
    if (opcode->pops == TO_MARK && machine->marks.count)
        got->count = machine->stack.count - machine->marks.items[--machine->marks.count];
    if (got->count > machine->stack.count)
        return -1;
    machine->stack.count -= got->count;
    got->popped = machine->stack.items + machine->stack.count;
    return 0;
}

static struct pickle_node *extend(struct pickle_node *node, const struct operands *got)
{
    for (size_t i = 0; i < got->count; i++)
        VEC_PUSH(&node->items, got->popped[i]);
    return node;
}

/* The node that the opcode pushes, or NULL. */
static struct pickle_node *make(struct machine *machine, const struct opcode *opcode,
                                const struct operands *got)
{
    switch (opcode->action) {
    case DO_OTHER:
        return new_node(machine, NODE_OTHER, 0, NULL);
    case DO_NUMBER:
        if (!opcode->sized)
            return new_node(machine, NODE_NUMBER, (int32_t)got->number, NULL);
        if (got->number > 8)
            return new_node(machine, NODE_OTHER, 0, NULL);
        return new_node(machine, NODE_NUMBER, little_endian(got->bytes, got->number), NULL);
    case DO_TEXT:
        return new_node(machine, NODE_TEXT, got->number, got->bytes);
    case DO_GLOBAL:
        return take_global(machine);
    case DO_MAP:
        return new_node(machine, NODE_MAP, 0, NULL);
    case DO_LIST:
        return extend(new_node(machine, NODE_LIST, 0, NULL), got);
    case DO_CALL:
        return got->count >= 2 ? result_of(machine, got->popped[0], got->popped[1]) : NULL;
    case DO_TOP:
        return got->count ? got->popped[got->count - 1] : NULL;
    case DO_GET:
        return got->number < machine->memo.count ? machine->memo.items[got->number] : NULL;
    default:
        return NULL;
    }
}

static int obey(struct machine *machine, const struct opcode *opcode, const struct operands *got)
{
    struct pickle_node *top = machine->stack.items[machine->stack.count - 1], *made;
    switch (opcode->action) {
    case DO_SKIP:
    case DO_POP:
        return 0;
    case DO_MARK:
        VEC_PUSH(&machine->marks, machine->stack.count);
        return 0;
    case DO_BUILD: /* the state becomes a value without a key */
        VEC_PUSH(&top->items, machine->all.items[0]);
        /* fall through */
    case DO_EXTEND:
        extend(top, got);
        return 0;
    case DO_PUT: /* Python numbers its memo in order */
        if (opcode->width && got->number != machine->memo.count)
            return -1;
        VEC_PUSH(&machine->memo, top);
        return 0;
    default:
        if (!(made = make(machine, opcode, got)))
            return -1;
        VEC_PUSH(&machine->stack, made);
        return 0;
    }
}

/* Gives the pickled value, or NULL. */
static struct pickle_node *follow(struct machine *machine)
{
    VEC_PUSH(&machine->stack,
             new_node(machine, NODE_OTHER, 0, NULL)); /* so there is always a top */
    while (machine->at < machine->end && machine->all.count < MAX_NODES) {
        const struct opcode *opcode = &opcodes[(uint8_t)*machine->at++];
        struct operands got;
        if (opcode->action == DO_STOP)
            return machine->stack.items[machine->stack.count - 1];
        if (take_operands(machine, opcode, &got) < 0 || !machine->stack.count ||
            obey(machine, opcode, &got) < 0)
            break;
    }
    return NULL;
}

static void add_tensor(const struct pickle_node *node, const char *name,
                       struct found_checkpoint *checkpoint)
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
    struct found_tensor *tensor = tensor_add(checkpoint, name, dtype);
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
                    struct found_checkpoint *checkpoint)
{
    *budget -= (int64_t)strlen(name);
    if (node->kind == NODE_TENSOR) {
        *budget -= TENSOR_BYTES + sizeof(int64_t) * node->items.items[1]->items.count;
        add_tensor(node, name, checkpoint);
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
        collect(node->items.items[i], child, depth + 1, budget, checkpoint);
        free(child);
    }
}

int pickle_list_tensors(const struct buffer *pickle, const char *prefix,
                        struct found_checkpoint *checkpoint, struct error *error)
{
    const char *start = buffer_text(pickle);
    struct machine machine = {start, start + pickle->size};
    struct pickle_node *value = follow(&machine);
    int64_t budget = MAX_LISTING_BYTES;
    int result = 0;
    if (value)
        collect(value, prefix, 0, &budget, checkpoint);
    else
        result = damaged(error, FOUND_UNREADABLE,
                         "has a pickle that was not followed past byte %td, so its tensors are "
                         "not listed",
                         machine.at - start);
    if (budget < 0)
        result = damaged(error, FOUND_UNREADABLE, "has too many tensors to list them all");
    VEC_EACH (node, &machine.all) {
        VEC_FREE(&(*node)->items);
        free(*node);
    }
    VEC_FREE(&machine.all);
    VEC_FREE(&machine.stack);
    VEC_FREE(&machine.memo);
    VEC_FREE(&machine.marks);
    return result;
}
