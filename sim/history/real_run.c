#include "sim/history/real_run.h"

void real_launch_free(struct real_launch *launch)
{
    VEC_EACH (process, &launch->processes) {
        for (size_t i = 0; i < COUNT_OF(process->output_paths); i++)
            free(process->output_paths[i]);
        free(process->last_lines);
        strings_free(&process->waits);
    }
    VEC_EACH (damaged, &launch->damaged)
        free(damaged->path);
    free(launch->error);
    free(launch->result_path);
    free(launch->no_result);
    strings_free(&launch->read);
    strings_free(&launch->written_elsewhere);
    saves_free(&launch->saves);
    VEC_FREE(&launch->origins);
    VEC_FREE(&launch->marks);
    VEC_FREE(&launch->processes);
    VEC_FREE(&launch->fired);
    VEC_FREE(&launch->callers);
    VEC_FREE(&launch->damaged);
}

void real_baseline_free(struct real_baseline *baseline)
{
    if (!baseline)
        return;
    real_launch_free(&baseline->first);
    real_launch_free(&baseline->second);
    real_launch_free(&baseline->resume_finished);
    real_launch_free(&baseline->resume_midway);
    strings_free(&baseline->read);
    save_layout_free(&baseline->layout);
    free(baseline);
}

void real_history_free(struct real_history *history)
{
    VEC_EACH (launch, &history->launches)
        real_launch_free(launch);
    VEC_EACH (baseline, &history->baselines)
        real_baseline_free(*baseline);
    VEC_EACH (log, &history->logs)
        disk_log_free(*log);
    VEC_FREE(&history->launches);
    VEC_FREE(&history->baselines);
    VEC_FREE(&history->logs);
}
