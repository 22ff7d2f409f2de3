/* The names in a folder, which the layouts parse. Each line is a file: a letter that picks its
 * content among the fixtures, then its path. */
#include "sim/base/fs.h"
#include "sim/inspect/inspect.h"
#include "sim/scenario/scenario.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_FILES = 24, LONGEST_PATH = 100 };

static const char *const samples[] = {
    "checkpoint-format-1/step-20/manifest.json",
    "checkpoint-format-1/step-20/shard-0-of-2.safetensors",
    "checkpoint-format-1/step-20/shard-1-of-2.safetensors",
    "inspect/elasticdl/version-10/variables-0-of-2.ckpt",
    "inspect/singa/checkpoint/step10-worker0.bin",
    "inspect/paddle/checkpoint_0/__model__/fc_0.b_0",
    "inspect/paddle/checkpoint_0/__lookup_table__/emb_0",
    "inspect/paddle/checkpoint_0/trainer_0/step_id",
    "inspect/tensorflow/manager/checkpoint",
    "inspect/tensorflow/manager/ckpt-3.index",
    "inspect/tensorflow/manager/ckpt-3.data-00000-of-00001",
    "inspect/safetensors/sharded/model-00002-of-00003.safetensors",
    "inspect/safetensors/sharded/model.safetensors.index.json",
    "inspect/torch/kinds/protocol.pt",
    "inspect/huggingface/checkpoint-2/trainer_state.json",
    "inspect/deepspeed/experts/global_step4/mp_rank_00_model_states.pt",
    "inspect/deepspeed/experts/global_step4/expp_rank_0_mp_rank_00_optim_states.pt",
    "inspect/deepspeed/pipeline-zero1/global_step2/mp_rank_00_model_states.pt",
    "inspect/frameworks/accelerate/checkpoints/checkpoint_0/scheduler.bin",
    "inspect/frameworks/accelerate/checkpoints/checkpoint_1/optimizer.bin",
};

static struct error error;

static const struct buffer *content_for(char letter)
{
    static struct buffer loaded[COUNT_OF(samples) + 1]; /* the last stays empty */
    size_t index = (unsigned char)(letter - 'a') % COUNT_OF(loaded);
    if (index < COUNT_OF(samples) && !loaded[index].size) {
        char *path = path_join("tests/fixtures", samples[index]);
        if (fs_read(path, SIZE_MAX, &loaded[index], &error) < 0)
            die("%s", error.text);
        free(path);
    }
    return &loaded[index];
}

/* A path that clashes with an earlier one is left out. */
static void add_file(const char *root, const char *line)
{
    if (strlen(line) > LONGEST_PATH || path_escapes(line + 1))
        return;
    const struct buffer *content = content_for(*line);
    char *path = path_join(root, line + 1);
    char *parent = xasprintf("%.*s", (int)(path_last_name(path) - path), path);
    if (fs_make_dirs(parent, &error) == 0)
        fs_write(path, buffer_text(content), content->size, &error);
    free(parent);
    free(path);
}

static void check_scenario_reads(const struct survey *survey)
{
    strings caveats = {0};
    scenarios read = {0};
    char *text = reproduce(survey, &caveats, &error);
    if (text && scenario_parse(text, strlen(text), "written.yaml", NULL, 0, &read, &error) < 0)
        die("%s\n%s", error.text, text);
    scenarios_free(&read);
    strings_free(&caveats);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *root = path_join(fuzz_folder(), "run");
    struct buffer listing = {0};
    memcpy(buffer_extend(&listing, size), data, size);
    char *rest = listing.data;
    const char *line;
    for (int i = 0; i < MOST_FILES && (line = strtok_r(rest, "\n", &rest)); i++)
        add_file(root, line);
    struct survey survey;
    if (inspect_path(root, NULL, true, &survey, &error) == 0) {
        check_scenario_reads(&survey);
        survey_free(&survey);
    }
    if (fs_remove_tree(root, &error) < 0)
        die("%s", error.text);
    buffer_free(&listing);
    free(root);
    return 0;
}
