/* The calls into libhdf5. They are declared here as versions 1.10 and later all have them, so that
 * the build needs no headers and the program takes whichever version is installed. */
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "sim/formats/elements.h"
#include "sim/formats/keras/hdf5.h"

typedef int64_t hid_t;

enum { H5_DEFAULT = 0, H5_READ_ONLY = 0, H5_BY_NAME = 0, H5_ASCENDING = 0, H5_HARD_LINK = 0 };
enum { H5_DATASET = 5, H5_CONTIGUOUS = 1, H5_LITTLE_ENDIAN = 0, H5_UNSIGNED = 0 };
enum { H5_INTEGER = 0, H5_FLOAT = 1, H5_STRING = 3, H5_OPAQUE = 5, H5_COMPOUND = 6 };
enum { H5_REFERENCE = 7, H5_ENUM = 8, H5_VARIABLE_LENGTH = 9 };

#define MAX_ATTRIBUTE_BYTES (64 << 20)
/* Keras makes up a layer's name, and the rest says how the file was written. */
#define LABELS "@(?(*/)vars@name|?(*/)vars/+([0-9])@dtype|*@keras_version|*@backend)"

struct image_callbacks {
    void *(*allocate)(size_t size, int operation, void *image);
    void *(*copy)(void *to, const void *from, size_t size, int operation, void *image);
    void *(*resize)(void *old, size_t size, int operation, void *image);
    int (*release)(void *old, int operation, void *image);
    void *(*copy_context)(void *image);
    int (*release_context)(void *image);
    void *image;
};

/* Each version's record of a link starts with its type. */
typedef int link_visitor(hid_t group, const char *name, const int *type, void *context);
typedef int attribute_visitor(hid_t object, const char *name, const void *info, void *context);

#define HDF5_FUNCTIONS(X)                                                                          \
    X(int, H5open, (void))                                                                         \
    X(int, H5Eset_auto2, (hid_t, void *, void *))                                                  \
    X(hid_t, H5Pcreate, (hid_t))                                                                   \
    X(int, H5Pset_fapl_core, (hid_t, size_t, unsigned))                                            \
    X(int, H5Pset_file_image_callbacks, (hid_t, struct image_callbacks *))                         \
    X(int, H5Pset_file_image, (hid_t, void *, size_t))                                             \
    X(int, H5Pget_layout, (hid_t))                                                                 \
    X(int, H5Pget_external_count, (hid_t))                                                         \
    X(hid_t, H5Fopen, (const char *, unsigned, hid_t))                                             \
    X(hid_t, H5Oopen, (hid_t, const char *, hid_t))                                                \
    X(int, H5Iget_type, (hid_t))                                                                   \
    X(int, H5Idec_ref, (hid_t))                                                                    \
    X(int, H5Aexists, (hid_t, const char *))                                                       \
    X(int, H5Aiterate2, (hid_t, int, int, uint64_t *, attribute_visitor *, void *))                \
    X(hid_t, H5Aopen, (hid_t, const char *, hid_t))                                                \
    X(hid_t, H5Aget_type, (hid_t))                                                                 \
    X(hid_t, H5Aget_space, (hid_t))                                                                \
    X(int, H5Aread, (hid_t, hid_t, void *))                                                        \
    X(int64_t, H5Sget_simple_extent_npoints, (hid_t))                                              \
    X(int, H5Tis_variable_str, (hid_t))                                                            \
    X(int, H5Tdetect_class, (hid_t, int))                                                          \
    X(hid_t, H5Dget_type, (hid_t))                                                                 \
    X(hid_t, H5Dget_space, (hid_t))                                                                \
    X(hid_t, H5Dget_create_plist, (hid_t))                                                         \
    X(uint64_t, H5Dget_offset, (hid_t))                                                            \
    X(uint64_t, H5Dget_storage_size, (hid_t))                                                      \
    X(int, H5Sget_simple_extent_ndims, (hid_t))                                                    \
    X(int, H5Sget_simple_extent_dims, (hid_t, uint64_t *, uint64_t *))                             \
    X(int, H5Tget_class, (hid_t))                                                                  \
    X(int, H5Tget_order, (hid_t))                                                                  \
    X(int, H5Tget_sign, (hid_t))                                                                   \
    X(size_t, H5Tget_size, (hid_t))

static struct {
#define DECLARE(type, name, parameters) type(*name) parameters; /* NOLINT(bugprone-macro-*) */
    HDF5_FUNCTIONS(DECLARE)
    int (*H5Lvisit)(hid_t, int, int, link_visitor *, void *);
    const hid_t *file_access_class, *native_double;
} h5;

static void *open_library(void)
{
    /* Debian's names, then those of other distributions, for versions 2.0 down to 1.10. */
    static const char *const names[] = {
        "libhdf5_serial.so.320", "libhdf5_serial.so.310", "libhdf5_serial.so.103", "libhdf5.so.320",
        "libhdf5.so.310",        "libhdf5.so.200",        "libhdf5.so.103",        "libhdf5.so"};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(names); i++)
        library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
    return library;
}

static bool find(void *library, const char *name, void *pointer)
{
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address;
}

/* Gives NULL, or why the library cannot be used. */
static const char *load(void)
{
    const char *chosen = getenv("CKPTSIM_LIBHDF5");
    void *library = chosen ? dlopen(chosen, RTLD_LAZY | RTLD_LOCAL) : open_library();
    if (!library)
        return chosen ? "the one that CKPTSIM_LIBHDF5 names does not load" : "it is not installed";
    bool complete =
        find(library, "H5P_CLS_FILE_ACCESS_ID_g", &h5.file_access_class) &&
        find(library, "H5T_NATIVE_DOUBLE_g", &h5.native_double) &&
        (find(library, "H5Lvisit2", &h5.H5Lvisit) || find(library, "H5Lvisit", &h5.H5Lvisit));
#define FIND(type, name, parameters) complete &= find(library, #name, &h5.name);
    HDF5_FUNCTIONS(FIND)
    return complete ? NULL : "the installed one lacks functions of version 1.10";
}

int libhdf5_load(struct error *error)
{
    static bool tried;
    static const char *cause;
    if (!tried)
        cause = load();
    tried = true;
    return cause ? fail_as(error, READ_UNCHECKED, "needs libhdf5 to be checked, and %s", cause) : 0;
}

/* With these the library uses the mapped file in place, and so touches only its metadata. */
static void *give_image(size_t size, int operation, void *image)
{
    (void)size, (void)operation;
    return image;
}

static void *skip_copy(void *to, const void *from, size_t size, int operation, void *image)
{
    (void)size, (void)operation, (void)image;
    return to == from ? to : NULL;
}

static void *refuse_resize(void *old, size_t size, int operation, void *image)
{
    (void)old, (void)size, (void)operation, (void)image;
    return NULL;
}

static int keep_image(void *old, int operation, void *image)
{
    (void)old, (void)operation, (void)image;
    return 0;
}

static void *share_context(void *image)
{
    return image;
}

static int keep_context(void *image)
{
    (void)image;
    return 0;
}

static void send_message(int fd, const struct hdf5_message *message)
{
    /* A pipe takes a write of this size whole. */
    if (TEMP_FAILURE_RETRY(write(fd, message, sizeof *message)) != sizeof *message)
        _exit(1);
}

static _Noreturn void finish(int fd, int result, const char *cause, const char *name)
{
    struct hdf5_message last = {.is_last = true, .result = result};
    snprintf(last.text, sizeof last.text, cause, name);
    send_message(fd, &last);
    _exit(0);
}

static void name_type(hid_t dataset, hid_t type, struct hdf5_message *message)
{
    int class = h5.H5Tget_class(type), bits = message->width <= 16 ? 8 * (int)message->width : 0;
    bool plain = bits == 8 || ((bits == 16 || bits == 32 || bits == 64) &&
                               h5.H5Tget_order(type) == H5_LITTLE_ENDIAN);
    char *dtype = message->dtype;
    size_t room = sizeof message->dtype;
    if (class == H5_INTEGER && plain)
        snprintf(dtype, room, "%c%d", h5.H5Tget_sign(type) == H5_UNSIGNED ? 'U' : 'I', bits);
    else if (class == H5_FLOAT && plain && bits > 8)
        snprintf(dtype, room, "F%d", bits);
    else if (class == H5_ENUM && bits == 8) /* as h5py stores a boolean */
        snprintf(dtype, room, "BOOL");
    else if (class == H5_COMPOUND && (bits == 64 || bits == 128))
        snprintf(dtype, room, "C%d", bits);
    else if (class == H5_OPAQUE && bits == 16 && h5.H5Aexists(dataset, "dtype") > 0)
        snprintf(dtype, room, "BF16"); /* the only type for which Keras adds that attribute */
    else if (class == H5_OPAQUE && (bits == 8 || bits == 16))
        snprintf(dtype, room, "U%d", bits);
}

static void send_dataset(int fd, hid_t dataset, const char *name)
{
    struct hdf5_message message = {0};
    hid_t type = h5.H5Dget_type(dataset), space = h5.H5Dget_space(dataset);
    hid_t properties = h5.H5Dget_create_plist(dataset);
    message.rank = h5.H5Sget_simple_extent_ndims(space);
    if (type < 0 || properties < 0 || message.rank < 0 || message.rank > HDF5_MAX_RANK ||
        h5.H5Sget_simple_extent_dims(space, message.shape, NULL) < 0)
        finish(fd, READ_CORRUPT, "has a broken description of '%s'", name);
    if (h5.H5Pget_layout(properties) != H5_CONTIGUOUS || h5.H5Pget_external_count(properties))
        finish(fd, READ_UNCHECKED, "keeps '%s' in chunks or in other files, as Keras does not",
               name);
    if ((size_t)snprintf(message.text, sizeof message.text, "%s", name) >= sizeof message.text)
        finish(fd, READ_UNCHECKED, "has too long a name: %.100s", name);
    message.width = h5.H5Tget_size(type);
    message.offset = h5.H5Dget_offset(dataset);
    message.size = h5.H5Dget_storage_size(dataset);
    name_type(dataset, type, &message);
    send_message(fd, &message);
    h5.H5Idec_ref(properties);
    h5.H5Idec_ref(space);
    h5.H5Idec_ref(type);
}

/* Adds one item of an attribute to its digest, and to what is shown of it. */
static void add_item(struct hdf5_message *message, const void *bytes, size_t size,
                     const char *shown)
{
    size_t used = strlen(message->shown);
    message->digest = digest_bytes(message->digest + 1, bytes, size);
    snprintf(message->shown + used, sizeof message->shown - used, "%s%s", used ? ", " : "", shown);
}

/* `items` has room for `count` items of the type, and as many doubles. */
static int read_attribute(hid_t attribute, hid_t type, size_t count, char *items,
                          struct hdf5_message *message)
{
    size_t width = h5.H5Tget_size(type);
    int class = h5.H5Tget_class(type);
    bool numeric = class == H5_INTEGER || class == H5_FLOAT;
    char *numbers = items + count * width, shown[VALUE_TEXT_BYTES];
    TRY(h5.H5Aread(attribute, type, items));
    if (numeric)
        TRY(h5.H5Aread(attribute, *h5.native_double, numbers));
    for (size_t i = 0; i < count; i++) {
        const char *item = items + i * width;
        size_t size = width;
        if (h5.H5Tis_variable_str(type) > 0) {
            memcpy((void *)&item, items + i * width, sizeof item);
            item = item ? item : "";
            size = strlen(item);
        }
        if (numeric)
            memcpy(&message->number, numbers + i * sizeof(double), sizeof(double));
        if (class == H5_INTEGER) {
            snprintf(shown, sizeof shown, "%.0f", message->number);
        } else if (class == H5_FLOAT) {
            float_text(message->number, width < 8, shown);
        } else if (class == H5_STRING) {
            snprintf(shown, sizeof shown, "\"%.*s\"", (int)(size = strnlen(item, size)), item);
        } else {
            snprintf(shown, sizeof shown, "0x%02x%s", (uint8_t)*item, size > 1 ? "..." : "");
        }
        add_item(message, item, size, shown);
    }
    message->has_number = numeric && count == 1;
    if (message->has_number)
        snprintf(message->dtype, sizeof message->dtype, "%s", class == H5_FLOAT ? "float" : "int");
    return 0;
}

struct attribute_owner {
    int fd;
    const char *name;
};

static int send_attribute(hid_t object, const char *name, const void *info, void *context)
{
    (void)info;
    const struct attribute_owner *owner = context;
    struct hdf5_message message = {.is_attribute = true};
    char *label = message.text;
    if ((size_t)snprintf(label, sizeof message.text, "%s@%s", owner->name, name) >=
        sizeof message.text)
        finish(owner->fd, READ_UNCHECKED, "has too long a name: %.100s", label);
    if (fnmatch(LABELS, label, FNM_EXTMATCH) == 0)
        return 0;
    hid_t attribute = h5.H5Aopen(object, name, H5_DEFAULT);
    hid_t type = h5.H5Aget_type(attribute), space = h5.H5Aget_space(attribute);
    int64_t count = h5.H5Sget_simple_extent_npoints(space);
    size_t width = h5.H5Tget_size(type), room = width + sizeof(double);
    message.rank = h5.H5Sget_simple_extent_ndims(space);
    if (count < 0 || !width || width > MAX_ATTRIBUTE_BYTES || message.rank < 0 ||
        message.rank > HDF5_MAX_RANK ||
        h5.H5Sget_simple_extent_dims(space, message.shape, NULL) < 0)
        finish(owner->fd, READ_CORRUPT, "has a broken description of '%s'", label);
    /* In memory such items are addresses, which say nothing of their values. */
    bool indirect = h5.H5Tdetect_class(type, H5_REFERENCE) > 0 ||
                    h5.H5Tdetect_class(type, H5_VARIABLE_LENGTH) > 0 ||
                    (h5.H5Tget_class(type) != H5_STRING && h5.H5Tdetect_class(type, H5_STRING) > 0);
    if (indirect || (uint64_t)count > MAX_ATTRIBUTE_BYTES / room)
        finish(owner->fd, READ_UNCHECKED, "holds '%s' in an unsupported type or size", label);
    snprintf(message.dtype, sizeof message.dtype, "text");
    message.digest = digest_bytes(h5.H5Tget_class(type), message.shape, sizeof message.shape);
    AUTO_FREE char *items = xcalloc(count + 1, room);
    if (count && read_attribute(attribute, type, count, items, &message) < 0)
        finish(owner->fd, READ_CORRUPT, "has a broken value in '%s'", label);
    send_message(owner->fd, &message);
    h5.H5Idec_ref(space);
    h5.H5Idec_ref(type);
    h5.H5Idec_ref(attribute);
    return 0;
}

static void send_attributes(int fd, hid_t object, const char *name)
{
    struct attribute_owner owner = {fd, name};
    if (h5.H5Aiterate2(object, H5_BY_NAME, H5_ASCENDING, NULL, send_attribute, &owner) < 0)
        finish(fd, READ_CORRUPT, "has a broken list of attributes in '/%s'", name);
}

static int visit_link(hid_t group, const char *name, const int *type, void *context)
{
    int fd = *(int *)context;
    if (*type != H5_HARD_LINK)
        finish(fd, READ_UNCHECKED, "holds '%s' as a link, which was not followed", name);
    hid_t object = h5.H5Oopen(group, name, H5_DEFAULT);
    if (object < 0)
        finish(fd, READ_CORRUPT, "has a broken description of '%s'", name);
    if (h5.H5Iget_type(object) == H5_DATASET)
        send_dataset(fd, object, name);
    send_attributes(fd, object, name);
    h5.H5Idec_ref(object);
    return 0;
}

void libhdf5_list(void *image, size_t size, int fd)
{
    struct image_callbacks callbacks = {give_image,    skip_copy,    refuse_resize, keep_image,
                                        share_context, keep_context, image};
    hid_t access = h5.H5open() < 0 ? -1 : h5.H5Pcreate(*h5.file_access_class);
    if (access < 0 || h5.H5Eset_auto2(H5_DEFAULT, NULL, NULL) < 0 ||
        h5.H5Pset_fapl_core(access, 1 << 16, false) < 0 ||
        h5.H5Pset_file_image_callbacks(access, &callbacks) < 0 ||
        h5.H5Pset_file_image(access, image, size) < 0)
        finish(fd, READ_UNCHECKED, "needs libhdf5 to be checked, and it does not start%s", "");
    hid_t file = h5.H5Fopen("image", H5_READ_ONLY, access);
    if (file < 0)
        finish(fd, READ_CORRUPT, "is not HDF5 that libhdf5 can open%s", "");
    send_attributes(fd, file, "");
    if (h5.H5Lvisit(file, H5_BY_NAME, H5_ASCENDING, visit_link, &fd) < 0)
        finish(fd, READ_CORRUPT, "has a broken list of datasets%s", "");
    finish(fd, READ_WHOLE, "%s", "");
}
