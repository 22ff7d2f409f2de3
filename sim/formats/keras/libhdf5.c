/* The calls into libhdf5. They are declared here as versions 1.10 and later all have them, so that
 * the build needs no headers and the program takes whichever version is installed. */
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "sim/formats/keras/hdf5.h"

typedef int64_t hid_t;

enum { H5_DEFAULT = 0, H5_READ_ONLY = 0, H5_BY_NAME = 0, H5_ASCENDING = 0, H5_HARD_LINK = 0 };
enum { H5_DATASET = 5, H5_CONTIGUOUS = 1, H5_LITTLE_ENDIAN = 0, H5_UNSIGNED = 0 };
enum { H5_INTEGER = 0, H5_FLOAT = 1, H5_OPAQUE = 5, H5_COMPOUND = 6, H5_ENUM = 8 };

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
    const hid_t *file_access_class;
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
    if (h5.H5Lvisit(file, H5_BY_NAME, H5_ASCENDING, visit_link, &fd) < 0)
        finish(fd, READ_CORRUPT, "has a broken list of datasets%s", "");
    finish(fd, READ_WHOLE, "%s", "");
}
