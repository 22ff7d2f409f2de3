/* Scenario files as people save them, and as large as they may be. */
#include "runtime/base/clock.h"
#include "runtime/base/rng.h"
#include "sim/scenario/document.h"
#include "sim/scenario/keys.h"
#include "sim/scenario/matrix.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

static void expect_clean_result(const struct scenario *scenario)
{
    const struct launch *launch = scenario->launches.items;
    EXPECT_INT(launch->job.train.steps, 1000);
    CU_ASSERT(launch->job.train.learning_rate == 0.001);
    EXPECT_INT(launch->job.train.optimizer, OPTIMIZER_SGD);
    EXPECT_INT(launch->job.cluster.evaluator, false);
    EXPECT_INT(launch->restart_delay, 10 * SECOND);
    EXPECT_TEXT(launch->job.checkpoint.dir, "my läuf");
    REQUIRE(launch->before.count == 1);
    const struct fault *damage = launch->before.items;
    const struct key *offset = section_key(&damage_section.kinds[damage->kind], "offset");
    EXPECT_INT(*(const int64_t *)(const void *)((const char *)damage + offset->offset), 64 << 20);
}

#define REST(newline)                                                                              \
    "cluster: {evaluator: false}" newline "restart_delay: 10" newline "checkpoint:" newline        \
    "  dir: my läuf" newline "launches:" newline                                                   \
    "  - before: [{damage: corrupt, checkpoint: 1, shard: 0, offset: 67108864}]"
#define TRAIN "train: {steps: 1000, learning_rate: 0.001, optimizer: sgd}"

TEST(scenario_files, every_way_to_save_it_gives_the_clean_result)
{
    static const char *const forms[] = {
        TRAIN "\n" REST("\n") "\n",
        "\xef\xbb\xbf" TRAIN "\r\n" REST("\r\n") "\r\n",
        TRAIN "\r" REST("\r"),
        "\n\n" TRAIN " \t \n" REST("  \n\n") "  \n   \n",
        TRAIN "\t\n" REST("\t\n") "\t",
        "%YAML 1.2\n---\n" TRAIN " # note\n" REST("\n") "\n...\n---\n",
        "train: {steps: 1_000, learning_rate: 1e-3, optimizer: 'sgd'}\n" REST("\n"),
        "train: {steps: \"1e3\", learning_rate: .001, optimizer: !!str sgd}\n" REST("\n"),
        "x-a: &a {steps: 5, optimizer: sgd}\nx-b: &b {learning_rate: 1E-3, optimizer: adam}\n"
        "train: {<<: [*a, *b], steps: +1000.0}\n" REST("\n"),
        "TRAIN: {Steps: 1000, Learning_Rate: 0.001, OPTIMIZER: SGD}\nProtocol: Atomic\n"
        "Cluster: {Evaluator: No}\nRestart_Delay: 10S\nCheckpoint: {Dir: ./my läuf/}\n"
        "Launches: [{Before: [{Damage: Corrupt, Checkpoint: 1, Shard: 0, Offset: 64 mib}]}]",
        "{\n\t\"train\":{\"steps\":1000,\"learning_rate\":0.001,\"optimizer\":\"sgd\"},\n"
        "\t\"cluster\":{\"evaluator\":false},\"restart_delay\":\"10000ms\",\n"
        "\t\"checkpoint\":{\"dir\":\"my l\\u00e4uf\"},\"launches\":[{\"before\":[{\"damage\":"
        "\"corrupt\",\"checkpoint\":1,\"shard\":0,\"offset\":\"64MiB\"}]}]\n}",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        expect_clean_result(READ(forms[i]));
}

TEST(scenario_files, utf_16_is_read_by_its_byte_order_mark)
{
    static const uint16_t text[] = u"\ufeffdescription: é\r\nseed: 9\r\n";
    scenarios list = {0};
    struct error error;
    REQUIRE(scenario_parse((const char *)text, sizeof text - 2, "t", NULL, 0, &list, &error) == 0);
    EXPECT_TEXT(list.items[0].description, "é");
    EXPECT_INT(list.items[0].seed, 9);
    scenarios_free(&list);
}

TEST(scenario_files, a_hint_looks_no_further_than_the_text)
{
    scenarios list = {0};
    struct error error;
    REQUIRE(scenario_parse("a: b: c```", strlen("a: b: c"), "t", NULL, 0, &list, &error) < 0);
    EXPECT_CONTAINS(error.text, "check indentation");
}

TEST(scenario_files, what_cannot_be_read_is_named)
{
    static const char *const cases[][2] = {
        {"seed: 1\ndescription: gr\xf6\xdf", "t.yaml:2:"},
        {"description: gr\xf6\xdf"
         "e und",
         "saved as UTF-8"},
        {"train:\n\tsteps: 3", "t.yaml:2:1: found character"},
        {"train:\n\tsteps: 3", "not tabs"},
        {"description: a: b", "quote text"},
        {"```yaml\nseed: 1\n```", "Markdown fence"},
        {"description:\u00a0a\nseed: 1", "no-break space"},
        {"// a note\nseed: 1", "starts with #"},
        {"train:\n\xc2\xa0\xc2\xa0steps: 3", "no-break space"},
        {"train: {steps:\xc2\xa0"
         "3}",
         "no-break space"},
        {"train: {optimizer: “sgd”}", "typographic quotes"},
        {"train: {learning_rate: '0,001'}", "not a number"},
        {"train: {steps: 1,000}", "comma"},
        {"train: {learning_rate: 0,001}", "comma"},
        {"train: {learning_rate: .nan}", "not a number"},
        {"restart_delay: 10 parsecs", "not a time"},
        {"seed: 1\n---\nseed: 2", "a second YAML document"},
        {"train: {steps: 1, steps: 1}", "repeated"},
        {"train: *small", "no anchor &small"},
        {"train: &a {<<: *a}", "no anchor &a"},
        {"train: !include other.yaml", "means nothing here"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_CONTAINS(REFUSAL(cases[i][0]), cases[i][1]);
}

/* `item` is a format that may use its number twice. */
static const char *refusal_of(const char *head, const char *item, int count, const char *tail)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s", head);
    for (int i = 0; i < count; i++)
        buffer_printf(&text, item, i + 1, i);
    buffer_printf(&text, "%s", tail);
    const char *refusal = REFUSAL(text.data);
    buffer_free(&text);
    return refusal;
}

TEST(scenario_files, each_limit_is_named_when_it_is_passed)
{
    const char *bomb = "x-%1$d: &a%1$d [*a%2$d, *a%2$d, *a%2$d, *a%2$d]\n";
    EXPECT_CONTAINS(refusal_of("", "# comment\n", 110000, ""), "limit of 1048576 bytes");
    EXPECT_CONTAINS(refusal_of("x-a: ", "[", 100000, ""), "limit of 32 levels");
    EXPECT_CONTAINS(refusal_of("x-0: &a0 1\n", "x-%1$d: &a%1$d [*a%2$d]\n", 40, ""), "32 levels");
    EXPECT_CONTAINS(refusal_of("x-0: &a0 1\n", bomb, 30, ""), "limit of 100000 values");
    EXPECT_CONTAINS(refusal_of("", "x-%d: 1\n", MAX_MAP_KEYS + 1, ""), "limit of 4096 keys");
    EXPECT_CONTAINS(refusal_of("x-a: [", "&a%d 1, ", MAX_ANCHORS + 1, "]"), "1024 anchors");
    EXPECT_CONTAINS(refusal_of("launches: [", "{}, ", 257, "]"), "1 to 256");
    EXPECT_CONTAINS(refusal_of("tf_config: {cluster: {chief: [a], ps: [", "h%d, ", 256, "]}}"),
                    "257 processes, more than the limit of 256");
    EXPECT_CONTAINS(refusal_of("matrix:\n", "  a%d: [1, 2]\n", 13, ""), "8192 cells, more than");
    EXPECT_CONTAINS(refusal_of("matrix:\n", "  a%d: [1]\n", MAX_AXES + 1, ""), "1 to 16 axes");
    EXPECT_CONTAINS(refusal_of("x-a: &a [{}, {}, {}, {}, {}]\nlaunches: *a\nmatrix: {seed: [",
                               "%d, ", MAX_CELLS, "]}"),
                    "limit of 16384 launches");
    EXPECT_CONTAINS(REFUSAL("cluster: {ps: 200, workers: 200}"), "limit of 256");
    EXPECT_CONTAINS(REFUSAL("train: {steps: 1e9}"), "between 0 and 10000000");
    EXPECT_CONTAINS(REFUSAL("train: {steps: 1e7}\ncluster: {ps: 8}"),
                    "the events of so many steps");
    EXPECT_CONTAINS(refusal_of("model:\n tensors:\n", "  t%d: [40000, 40000]\n", 4, ""),
                    "t.yaml:2:2: the model and its optimizer slots need 71.5 GiB");
    EXPECT_CONTAINS(REFUSAL("model: {tables: {t: {rows: 2e9, dim: 64}}}"), "limit of 1 TiB");
    EXPECT_TEXT(REFUSAL("model: {tables: {t: {rows: 1e9, dim: 64}}}"), "accepted");
}

static struct node *random_tree(uint64_t *rng, int depth)
{
    static const char *const pieces[] = {"a",  " ",  ":",  "#",        "-",        "\"", "'",
                                         "\\", "\n", "é",  "null",     "~",        "{",  ",",
                                         "*",  "1",  "\t", "\xc2\x85", "\xc2\xa0", "?"};
    struct node *node = node_new(rng_below(rng, depth ? 4 : 2));
    struct buffer text = {0};
    for (int i = (int)rng_below(rng, 4); i > 0; i--) {
        buffer_printf(&text, "%s", pieces[rng_below(rng, COUNT_OF(pieces))]);
        if (node->kind == NODE_LIST)
            node_append(node, random_tree(rng, depth - 1));
        if (node->kind == NODE_MAP)
            node_put(node, text.data, random_tree(rng, depth - 1));
    }
    if (node->kind == NODE_TEXT)
        node_replace(node, node_text("%s", buffer_text(&text)));
    buffer_free(&text);
    return node;
}

static bool same_tree(const struct node *a, const struct node *b)
{
    bool same = a->kind == b->kind && a->children.count == b->children.count &&
                (a->kind != NODE_TEXT || strcmp(a->text, b->text) == 0);
    for (size_t i = 0; same && i < a->children.count; i++) {
        const struct node *x = a->children.items[i], *y = b->children.items[i];
        same = same_tree(x, y) && (a->kind != NODE_MAP || strcmp(x->key, y->key) == 0);
    }
    return same;
}

TEST(scenario_files, what_is_written_reads_back_the_same)
{
    for (uint64_t seed = 0; seed < 3000; seed++) {
        uint64_t rng = seed;
        struct error error = {"another tree"};
        struct node *tree = random_tree(&rng, 3);
        char *text = document_format(tree);
        struct node *back = document_parse(text, strlen(text), "t", &error);
        if (!back || !same_tree(tree, back))
            EXPECT_TEXT(error.text, text);
        node_free(back);
        node_free(tree);
        free(text);
    }
}
