/*
 * Version-reset logic as a shared library. With -DWRONG it has a bug for the suite to catch.
 *
 *     cc -shared -fPIC $(pkg-config --cflags ckptsim) -o example.so example.c
 *     ckptsim run version-reset.yaml --set protocol.rebase=./example.so
 */
#include <ckptsim_plugin.h>

static int rebase(const struct ckptsim_rebase_query *query, struct ckptsim_rebase_answer *answer)
{
    bool resuming = query->start == CKPTSIM_RESUME;
    bool reset =
        query->reset_param_version == CKPTSIM_NONE ? !resuming : query->reset_param_version;
    answer->step = resuming ? query->checkpoint_step : query->start_step;

    for (size_t i = 0; i < query->count; i++) {
        struct ckptsim_rebased_param *param = &answer->params[i];
        bool loaded = query->params[i].version != CKPTSIM_NONE;
        param->keep_values = loaded;
        param->worker_version = loaded && !reset ? query->params[i].version : answer->step;
#ifdef WRONG
        /* The ps counts from the step, while workers wait for it to pass the saved version. */
        param->ps_version = answer->step;
#else
        param->ps_version = param->worker_version;
#endif
    }
    return 0;
}

const struct ckptsim_plugin ckptsim_plugin = {CKPTSIM_PLUGIN_ABI, .rebase = rebase};
