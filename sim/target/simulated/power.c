#include "sim/target/simulated/power.h"

#include "runtime/base/rng.h"
#include "runtime/protocol/paths.h"
#include "sim/base/fs.h"
#include "sim/target/simulated/survey.h"

void power_forget(struct power *power)
{
    disk_log_free(power->log);
    digest_map_free(&power->nodes);
    *power = (struct power){0};
}

static int replay_open(struct power *power, const struct record *record, const char *path,
                       struct error *error)
{
    disk_node node = record->op == FILE_OP_CREATE ? disk_create(power->log, path, true, error)
                                                  : disk_lookup(power->log, path);
    if (node == DISK_NO_NODE)
        return record->op == FILE_OP_CREATE ? -1 : fail(error, "it lacks %s", path);
    digest_map_put(&power->nodes, record->inode, node);
    return 0;
}

static int replay_on_handle(struct power *power, const struct record *record, struct error *error)
{
    const size_t *node = digest_map_find(&power->nodes, record->inode);
    if (!node)
        return fail(error, "%s was never opened", record->path);
    if (record->op == FILE_OP_WRITE)
        return disk_write(power->log, (disk_node)*node, record->offset, record->data, record->size,
                          error);
    (record->result < 0 ? disk_sync_failed : disk_sync)(power->log, (disk_node)*node);
    return 0;
}

static int replay(struct power *power, const struct record *record, struct error *error)
{
    const char *root = record->host ? record->host : ".";
    char *path = path_join(root, record->path);
    char *target = record->name ? path_join(root, record->name) : NULL;
    int status = 0;
    disk_log_set_time(power->log, record->file_time);
    if (record->op == FILE_OP_OPEN || record->op == FILE_OP_CREATE)
        status = replay_open(power, record, path, error);
    else if (record->op == FILE_OP_SYNC || (record->op == FILE_OP_WRITE && record->size > 0))
        status = replay_on_handle(power, record, error);
    else if (record->op == FILE_OP_RENAME)
        status = disk_rename(power->log, path, target, error);
    else if (record->op == FILE_OP_MKDIR)
        status = disk_mkdir(power->log, path, error);
    else if (record->op == FILE_OP_UNLINK || record->op == FILE_OP_RMDIR)
        status = disk_remove(power->log, path, error);
    free(target);
    free(path);
    return status;
}

static int catch_up(struct supervisor *supervisor)
{
    struct power *power = supervisor->power;
    survey_collect_records(supervisor);
    for (; power->replayed < supervisor->run->records.count; power->replayed++) {
        const struct record *record = supervisor->run->records.items[power->replayed];
        if (record->kind == RECORD_FILE && (record->result == 0 || record->op == FILE_OP_SYNC) &&
            replay(power, record, supervisor->error) < 0)
            return fail_within(supervisor->error, "the model of the disk has lost track");
    }
    return 0;
}

int power_begin_launch(struct supervisor *supervisor)
{
    struct power *power = supervisor->power;
    const struct world *world = supervisor->world;
    if (!world->power_may_fail || world->launch->before.count > 0)
        power_forget(power);
    if (!world->power_may_fail)
        return 0;
    if (power->log)
        return catch_up(supervisor);
    survey_collect_records(supervisor);
    *power = (struct power){disk_log_new(NULL, supervisor->error), supervisor->run->records.count};
    return power->log ? disk_log_load(power->log, world->folder, supervisor->error) : -1;
}

static int empty_folder(const char *folder, struct error *error)
{
    strings names = {0};
    int status = fs_list(folder, &names, error);
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        char *path = path_join(folder, names.items[i]);
        status = fs_remove_tree(path, error);
        free(path);
    }
    strings_free(&names);
    return status;
}

static int leave_state(struct supervisor *supervisor, const struct disk_crash *crash, size_t number)
{
    const char *folder = supervisor->world->folder;
    struct disk_state state;
    disk_crash_state(crash, number, &state);
    char *losses = disk_state_describe(&state);
    agent_record(&supervisor->agent, (struct record){.kind = RECORD_POWER_LOST,
                                                     .role = HARNESS,
                                                     .disk_state = number,
                                                     .text = losses});
    free(losses);
    supervisor->end->disk_state = number;
    int status = empty_folder(folder, supervisor->error) < 0
                     ? -1
                     : disk_state_write(&state, folder, supervisor->error);
    disk_state_free(&state);
    return status < 0 ? -1 : survey_files(supervisor, false);
}

void power_cut(struct supervisor *supervisor, enum disk_model model, size_t limit, int64_t state)
{
    const struct world *world = supervisor->world;
    struct power *power = supervisor->power;
    supervisor_end(supervisor, OUTCOME_KILLED);
    if (supervisor->broken || catch_up(supervisor) < 0) {
        supervisor->broken = true;
        return;
    }
    struct disk_crash *crash = disk_crash_new(
        power->log, &(struct disk_crash_options){model, disk_log_length(power->log), limit});
    if (world->options.on_crash)
        world->options.on_crash(world->options.context, crash);
    supervisor->end->disk_states = disk_crash_count(crash);
    supervisor->end->disk_states_bounded = disk_crash_bounded(crash);
    uint64_t rng = rng_derive(rng_derive(world->options.seed, 'p'), world->launch_index);
    size_t number = state < 0 ? disk_crash_pick(crash, rng) : (size_t)state;
    if (number < disk_crash_count(crash) && leave_state(supervisor, crash, number) < 0)
        supervisor->broken = true;
    disk_crash_free(crash);
    power_forget(power);
}
