#include "sim/base/memory_fs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "runtime/base/buffer.h"
#include "runtime/base/clock.h"

struct memory_entry {
    char *name;
    struct memory_node *node;
};

struct memory_node {
    bool folder;
    int references; /* its names and its handles */
    int locks;      /* the handles that share its lock */
    uint64_t inode;
    struct timespec modified;
    struct buffer bytes;
    VEC(struct memory_entry) entries; /* sorted by name */
    struct memory_node *parent;       /* NULL once it has no name */
};

struct memory_handle {
    struct memory_node *node; /* NULL if the handle is free */
    const struct heap *owner;
    bool writes, locked;
};

/* Where a path leads. */
struct memory_place {
    struct memory_node *folder, *node; /* the second is NULL if the last name is free */
    const char *name;
    size_t length;
    size_t index;      /* of the name among the folder's entries, or where it would go */
    bool wants_folder; /* the path ends with a slash */
    int dots;          /* 1 if the last name is ".", and 2 if it is ".." */
};

struct memory_fs {
    struct memory_node root;
    VEC(struct memory_handle) handles;
};

static struct memory_fs usual = {{.folder = true, .references = 1, .parent = &usual.root}};
static struct memory_fs *fs = &usual;
static uint64_t last_inode;

struct memory_fs *memory_fs_create(void)
{
    struct memory_fs *created = xcalloc(1, sizeof *created);
    created->root = (struct memory_node){.folder = true, .references = 1, .parent = &created->root};
    return created;
}

void memory_fs_use(struct memory_fs *other)
{
    fs = other ?: &usual;
}

static void touch(struct memory_node *node)
{
    node->modified = (struct timespec){MEMORY_FS_NOW / SECOND};
}

static struct memory_handle *handle_of(int handle)
{
    size_t index = (size_t)handle - MEMORY_FS_FIRST_HANDLE;
    if (index >= fs->handles.count || !fs->handles.items[index].node)
        die("the handle %d is not open", handle);
    return &fs->handles.items[index];
}

static void look_up(struct memory_place *place)
{
    const struct memory_node *folder = place->folder;
    place->dots =
        place->length <= 2 && strspn(place->name, ".") == place->length ? (int)place->length : 0;
    place->node = !place->dots ? NULL : place->dots == 1 ? place->folder : folder->parent;
    size_t low = 0;
    for (size_t high = folder->entries.count; !place->node && low < high;) {
        size_t middle = (low + high) / 2;
        const struct memory_entry *entry = &folder->entries.items[middle];
        int order =
            strncmp(entry->name, place->name, place->length) ?: entry->name[place->length] != 0;
        if (order == 0)
            place->node = entry->node;
        if (order <= 0)
            low = middle + (order < 0);
        else
            high = middle;
    }
    place->index = low;
}

/* Goes as far as the folder that holds the last name. */
static int walk(int at, const char *path, struct memory_place *place)
{
    bool relative = at >= MEMORY_FS_FIRST_HANDLE;
    if (strlen(path) >= PATH_MAX)
        return -ENAMETOOLONG;
    path += relative ? 0 : sizeof MEMORY_FS_ROOT;
    *place = (struct memory_place){.node = relative ? handle_of(at)->node : &fs->root};
    do {
        if (!place->node || !*path)
            return place->length > NAME_MAX ? -ENAMETOOLONG : -ENOENT;
        if (!place->node->folder)
            return -ENOTDIR;
        *place = (struct memory_place){place->node, .name = path, .length = strcspn(path, "/")};
        look_up(place);
        place->wants_folder = path[place->length] == '/';
        for (path += place->length; *path == '/';)
            path++;
    } while (*path);
    return 0;
}

static int why_missing(const struct memory_place *place)
{
    return place->length > NAME_MAX ? -ENAMETOOLONG : -ENOENT;
}

static int find(int at, const char *path, struct memory_place *place)
{
    int result = walk(at, path, place);
    if (result < 0 || !place->node)
        return result ?: why_missing(place);
    return place->wants_folder && !place->node->folder ? -ENOTDIR : 0;
}

static void release(struct memory_node *node)
{
    if (--node->references > 0)
        return;
    buffer_free(&node->bytes);
    VEC_FREE(&node->entries);
    free(node);
}

static void bind_name(struct memory_place *place, struct memory_node *node)
{
    OUTSIDE_HEAP;
    struct memory_node *folder = place->folder;
    VEC_ADD(&folder->entries);
    struct memory_entry *entry = &folder->entries.items[place->index];
    memmove(entry + 1, entry, (folder->entries.count - 1 - place->index) * sizeof *entry);
    *entry = (struct memory_entry){xstrndup(place->name, place->length), node};
    node->parent = folder;
    place->node = node;
    touch(folder);
}

/* The caller takes over the name's reference to the node. */
static struct memory_node *unbind_name(const struct memory_place *place)
{
    free(place->folder->entries.items[place->index].name);
    VEC_REMOVE(&place->folder->entries, place->index);
    touch(place->folder);
    place->node->parent = NULL;
    return place->node;
}

static int make_node(struct memory_place *place, bool folder)
{
    if (place->length > NAME_MAX || !place->folder->parent)
        return why_missing(place);
    OUTSIDE_HEAP;
    struct memory_node *node = xmalloc(sizeof *node);
    *node = (struct memory_node){folder, 1, .inode = ++last_inode};
    touch(node);
    bind_name(place, node);
    return 0;
}

static int add_handle(struct memory_handle fields)
{
    OUTSIDE_HEAP;
    size_t index = 0;
    while (index < fs->handles.count && fs->handles.items[index].node)
        index++;
    if (index == fs->handles.count)
        VEC_ADD(&fs->handles);
    fs->handles.items[index] = fields;
    fields.node->references++;
    fields.node->locks += fields.locked;
    return MEMORY_FS_FIRST_HANDLE + (int)index;
}

int memory_fs_open(int at, const char *path, int flags)
{
    struct memory_place place;
    bool writes = flags & O_WRONLY;
    int result = (flags & O_CREAT ? walk : find)(at, path, &place);
    if (result < 0)
        return result;
    if (flags & O_CREAT && place.wants_folder)
        return -EISDIR;
    if (place.node && flags & O_EXCL)
        return -EEXIST;
    if (!place.node && (result = make_node(&place, false)) < 0)
        return result;
    if (place.node->folder ? writes : flags & O_DIRECTORY)
        return place.node->folder ? -EISDIR : -ENOTDIR;
    if (flags & O_TRUNC) {
        place.node->bytes.size = 0;
        touch(place.node);
    }
    return add_handle((struct memory_handle){place.node, heap_in_use(), writes});
}

int memory_fs_close(int handle)
{
    struct memory_handle *open = handle_of(handle);
    open->node->locks -= open->locked;
    release(open->node);
    open->node = NULL;
    return 0;
}

void memory_fs_close_all(const struct heap *owner)
{
    for (size_t i = 0; i < fs->handles.count; i++)
        if (fs->handles.items[i].node && fs->handles.items[i].owner == owner)
            memory_fs_close(MEMORY_FS_FIRST_HANDLE + (int)i);
}

int memory_fs_duplicate(int handle)
{
    struct memory_handle copy = *handle_of(handle);
    copy.owner = NULL;
    return add_handle(copy);
}

int memory_fs_lock(int handle)
{
    struct memory_handle *open = handle_of(handle);
    if (!open->locked && open->node->locks > 0)
        return -EWOULDBLOCK;
    open->node->locks += !open->locked;
    open->locked = true;
    return 0;
}

int64_t memory_fs_view(int handle, const char **bytes)
{
    const struct memory_handle *open = handle_of(handle);
    *bytes = open->node->bytes.data ?: "";
    return open->writes ? -EBADF : open->node->folder ? -EISDIR : (int64_t)open->node->bytes.size;
}

int memory_fs_truncate(int handle, int64_t size)
{
    OUTSIDE_HEAP;
    const struct memory_handle *open = handle_of(handle);
    struct buffer *bytes = &open->node->bytes;
    if (!open->writes)
        return -EBADF;
    if ((size_t)size > bytes->size) {
        size_t more = size - bytes->size;
        memset(buffer_extend(bytes, more), 0, more);
    }
    bytes->size = size;
    touch(open->node);
    return 0;
}

int memory_fs_reserve(int handle, int64_t offset, size_t size, char **bytes)
{
    const struct buffer *held = &handle_of(handle)->node->bytes;
    size_t end = offset + size;
    int result = memory_fs_truncate(handle, (int64_t)(end > held->size ? end : held->size));
    *bytes = result < 0 || !held->data ? NULL : held->data + offset;
    return result;
}

int memory_fs_stat(int at, const char *path, struct stat *info)
{
    struct memory_place place = {.node = path ? NULL : handle_of(at)->node};
    int result = path ? find(at, path, &place) : 0;
    const struct memory_node *node = place.node;
    if (result == 0)
        *info = (struct stat){.st_mode = node->folder ? S_IFDIR | 0755 : S_IFREG | 0644,
                              .st_ino = node->inode,
                              .st_nlink = 1,
                              .st_size = (off_t)node->bytes.size,
                              .st_atim = node->modified,
                              .st_mtim = node->modified,
                              .st_ctim = node->modified};
    return result;
}

int memory_fs_set_time(int at, const char *path, struct timespec modified)
{
    struct memory_place place;
    int result = find(at, path, &place);
    if (result == 0)
        place.node->modified = modified;
    return result;
}

int memory_fs_mkdir(int at, const char *path)
{
    struct memory_place place;
    return walk(at, path, &place) ?: place.node ? -EEXIST : make_node(&place, true);
}

int memory_fs_unlink(int at, const char *path)
{
    struct memory_place place;
    int result = find(at, path, &place) ?: place.node->folder ? -EISDIR : 0;
    if (result == 0)
        release(unbind_name(&place));
    return result;
}

int memory_fs_rmdir(int at, const char *path)
{
    struct memory_place place;
    int result = find(at, path, &place);
    if (result < 0 || !place.node->folder)
        return result ?: -ENOTDIR;
    if (place.dots || place.node->entries.count > 0)
        return place.dots == 1 ? -EINVAL : -ENOTEMPTY;
    release(unbind_name(&place));
    return 0;
}

static bool is_within(const struct memory_node *node, const struct memory_node *folder)
{
    while (node && node != folder && node != &fs->root)
        node = node->parent;
    return node == folder;
}

/* The order of these checks is Linux's. */
static int refuse_rename(const struct memory_place *from, const struct memory_place *to)
{
    if (from->dots || to->dots)
        return -EBUSY;
    if (!from->node || to->length > NAME_MAX || !to->folder->parent)
        return why_missing(from->node ? to : from);
    if (!from->node->folder && (from->wants_folder || to->wants_folder))
        return -ENOTDIR;
    if (is_within(to->folder, from->node))
        return -EINVAL;
    if (!to->node || to->node == from->node)
        return 0;
    if (is_within(from->folder, to->node))
        return -ENOTEMPTY;
    if (from->node->folder != to->node->folder)
        return from->node->folder ? -ENOTDIR : -EISDIR;
    return to->node->entries.count > 0 ? -ENOTEMPTY : 0;
}

int memory_fs_rename(int at, const char *from, const char *to)
{
    struct memory_place source, target;
    int result = walk(at, from, &source);
    if (result == 0)
        result = walk(at, to, &target);
    if (result == 0)
        result = refuse_rename(&source, &target);
    if (result != 0 || source.node == target.node)
        return result;
    struct memory_node *node = unbind_name(&source);
    look_up(&target);
    if (target.node)
        release(unbind_name(&target));
    bind_name(&target, node);
    return 0;
}

int memory_fs_link(int at, const char *from, const char *to)
{
    struct memory_place source, target;
    int result = find(at, from, &source) ?: source.node->folder ? -EPERM : walk(at, to, &target);
    if (result != 0 || target.node)
        return result ?: -EEXIST;
    source.node->references++;
    bind_name(&target, source.node);
    return 0;
}

int memory_fs_list(int at, const char *path, strings *names)
{
    struct memory_place place;
    int result = find(at, path, &place) ?: place.node->folder ? 0 : -ENOTDIR;
    for (size_t i = 0; result == 0 && i < place.node->entries.count; i++)
        VEC_PUSH(names, xstrdup(place.node->entries.items[i].name));
    return result;
}

char *memory_fs_make_scratch(void)
{
    char *path = xasprintf("%s/%" PRIu64, MEMORY_FS_ROOT, last_inode);
    if (memory_fs_mkdir(AT_FDCWD, path) < 0)
        die("%s is taken", path);
    return path;
}
