#include "sim/search/crashtest/resume.h"

#include <stdio.h>
#include <unistd.h>

#include "sim/base/fs.h"
#include "sim/base/text.h"

char *resume_kept_path(const struct subject *subject, int id, const char *name)
{
    return xasprintf("%s/run-%d.%s", subject->workspace.scratch, id, name);
}

/* One for each entry, or 0 for what is no file. A file that we may not read counts as none. */
static uint64_t *digest_entries(const struct disk_state *folder, const char *root)
{
    uint64_t *digests = xcalloc(folder->entries.count + 1, sizeof *digests);
    VEC_EACH (entry, &folder->entries) {
        char *path = xasprintf("%s/%s", root, entry->path);
        uint64_t *digest = &digests[entry - folder->entries.items];
        int fd = S_ISREG(entry->mode) ? fs_open_unnoticed(path) : -1;
        if (fd >= 0 && fs_digest(fd, digest) < 0)
            *digest = 0;
        if (fd >= 0)
            close(fd);
        free(path);
    }
    return digests;
}

/* Before --result-cmd runs, whose reads are not the resume's. */
static void note_reads(struct resume *resume, const uint64_t *digests)
{
    VEC_EACH (entry, &resume->folder.entries) {
        uint64_t digest = digests[entry - resume->folder.entries.items];
        bool opened = read_set_has(&resume->reads, ACCESS_CONTENT, entry->path);
        if (digest)
            VEC_PUSH(&resume->held, digest);
        if (digest && opened)
            VEC_PUSH(&resume->read, digest);
        if (opened)
            VEC_PUSH(&resume->opened, xstrdup(entry->path));
        if (read_set_has(&resume->reads, ACCESS_DATA, entry->path))
            VEC_PUSH(&resume->read_from, xstrdup(entry->path));
    }
    names_sort_unique(&resume->opened);
    names_sort_unique(&resume->read_from);
}

static int keep_output(const struct resume *resume, const struct subject *subject,
                       const struct command_launch *launch, struct error *error)
{
    int status = 0;
    for (int stream = 0; stream < STREAM_COUNT && status == 0; stream++) {
        char *kept = resume_kept_path(subject, resume->request.id, stream_name(stream));
        if (rename(launch->outputs[stream], kept) < 0)
            status = fs_cannot(error, "keep", launch->outputs[stream]);
        free(kept);
    }
    return status;
}

static int run_watched(struct resume *resume, const struct subject *subject, struct error *error)
{
    const struct resume_request *request = &resume->request;
    const struct traced_end *end = &resume->recording.end;
    uint64_t *digests = digest_entries(&resume->folder, subject->workspace.disk);
    struct command_launch launch;
    launch_prepare(&launch, subject, request->kind, request->slot, request->port,
                   request->limit_ns);
    launch.command.start = request->start;
    launch.command.order = request->order;
    int status = read_set_record(&resume->reads, &launch.command,
                                 CALLS_THAT_LOOK | (request->sees_reads ? CALLS_THAT_READ : 0),
                                 subject->workspace.scratch, &resume->recording, error);
    if (end->hit_guard)
        status = STATUS_REFUSED;
    note_reads(resume, digests);
    output_excerpt(launch.outputs[STREAM_ERR], resume->stderr_excerpt,
                   sizeof resume->stderr_excerpt);
    if (status == 0) {
        status = launch_resumed_from(&launch, subject, &resume->said_step, error);
        resume->said_resumed = status == 0;
    }
    if (status >= 0 && traced_end_is_success(end) && !subject->options->no_compare)
        status = launch_result(&launch, subject, &resume->reads, &resume->result, error);
    if (status >= 0)
        status = keep_output(resume, subject, &launch, error);
    launch_free(&launch);
    free(digests);
    return status;
}

int resume_run(struct resume *resume, const struct subject *subject, struct disk_state folder,
               struct resume_request request, struct error *error)
{
    const struct workspace *workspace = &subject->workspace;
    *resume = (struct resume){request, folder};
    if (workspace_clear(workspace, error) < 0 ||
        disk_state_write(&resume->folder, workspace->disk, error) < 0 ||
        read_set_start(&resume->reads, &resume->folder, workspace->disk, subject->began_ns, error) <
            0)
        return -1;
    int status = run_watched(resume, subject, error);
    read_set_unpin(&resume->reads);
    return status;
}

void resume_free(struct resume *resume)
{
    read_set_free(&resume->reads);
    recording_free(&resume->recording);
    disk_state_free(&resume->folder);
    VEC_FREE(&resume->held);
    VEC_FREE(&resume->read);
    strings_free(&resume->opened);
    strings_free(&resume->read_from);
    run_result_free(&resume->result);
}
