#include "sim/base/fs.h"
#include "tests/support/scenarios.h"
#include "tests/support/test.h"

#define JOBS "\"chief\": [\"c:1\"], \"ps\": [\"p0:1\", \"p1:1\"], \"worker\": [\"w0:1\"]"
#define WITH_EVALUATOR "{\"cluster\": {" JOBS ", \"evaluator\": [\"e:1\"]}}"
#define ALL_HOSTS "ps/0@p0 ps/1@p1 chief@c worker/0@w0 evaluator@e"

static const char *placement(const struct launch *launch)
{
    static struct buffer text;
    buffer_free(&text);
    EXPECT_INT(launch->hosts.count, cluster_roles(&launch->job.cluster));
    for (size_t role = 0; role < launch->hosts.count; role++)
        buffer_printf(&text, "%s%s@%s", role ? " " : "",
                      role_name(&launch->job.cluster, (int)role).text, launch->hosts.items[role]);
    return buffer_text(&text);
}

TEST(tf_config, every_way_to_paste_it_gives_the_same_cluster)
{
    static const char *const forms[] = {
        "tf_config: " WITH_EVALUATOR,
        "tf_config: '" WITH_EVALUATOR "'",
        "tf_config: >\n  " WITH_EVALUATOR,
        "tf_config: >\n  '" WITH_EVALUATOR "'",
        "tf_config: |\n  TF_CONFIG=" WITH_EVALUATOR,
        "tf_config: |\n  export TF_CONFIG='" WITH_EVALUATOR "'; python train.py",
        "tf_config: |\n  #!/bin/sh\n  cd job\n  export TF_CONFIG='" WITH_EVALUATOR "'\n  train",
        ("tf_config: |\n  TF_CONFIG=\"{\\\"cluster\\\":{\\\"chief\\\":[\\\"c:1\\\"],\\\n"
         "  'ps':['p0:1','p1:1'],'worker':['w0:1'],'evaluator':['e:1']}}\""),
        ("tf_config: {environment: cloud, cluster: {chief: ['grpc://c:1'], ps: {1: 'p1:1', 0: p0},"
         " worker: ['[w0]:1'], evaluator: ['e:1']}, task: {type: ps, index: '1'}}"),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const struct launch *launch = READ_LAUNCH(forms[i]);
        EXPECT_TEXT(placement(launch), ALL_HOSTS);
        EXPECT_INT(launch->notes.count, 0);
    }
    EXPECT_CONTAINS(REFUSAL("tf_config: |\n  TF_CONFIG='{}' a &\n  TF_CONFIG='{}' b"),
                    "more than once");
}

TEST(tf_config, a_file_holds_json_or_a_shell_assignment)
{
    static const char *const texts[] = {
        WITH_EVALUATOR,
        "\xef\xbb\xbf\t" WITH_EVALUATOR "\r\n",
        "export TF_CONFIG='" WITH_EVALUATOR "'\n",
        "HOME=/root\nTF_CONFIG=" WITH_EVALUATOR "\nPS1={it's\n",
        "A=1\r\nTF_CONFIG={\r\n\t\"cluster\":\r\n{" JOBS ", \"evaluator\": [\"e:1\"]}}\r\nB=2\r\n",
        "declare -x A=\"1\"\ndeclare -x TF_CONFIG='" WITH_EVALUATOR "'\n",
        "{\"args\": [\"\\ud83d\\ude80\", \"a\\/b\", 123456789012345678901234, null, true], "
        "\"cluster\": {" JOBS ", \"evaluator\": [\"\\u0065:1\"]}}"};
    char *path = xasprintf("%s/a b.json", test_folder());
    char *setting = xasprintf("tf_config=%s", path);
    struct error error;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        REQUIRE(fs_write(path, texts[i], strlen(texts[i]), &error) == 0);
        EXPECT_TEXT(placement(READ_LAUNCH("{}", setting)), ALL_HOSTS);
    }
    REQUIRE(fs_write(path, "\n{\"cluster\": 3}", 15, &error) == 0);
    EXPECT_CONTAINS(REFUSAL("{}", setting), "a b.json:2:1: tf_config: cluster maps");
    const char *broken = "A=1\nTF_CONFIG={\"cluster\" 3}\nB=2\n";
    REQUIRE(fs_write(path, broken, strlen(broken), &error) == 0);
    EXPECT_CONTAINS(REFUSAL("{}", setting), "a b.json:2:22: not JSON");
    free(setting);
    free(path);
}

TEST(tf_config, cluster_and_hosts_override_it)
{
    const struct launch *launches =
        READ_LAUNCH("tf_config: {\"cluster\": {" JOBS "}}\n"
                    "launches: [{}, {cluster: {ps: 3, evaluator: true}, hosts: {chief: p0}},\n"
                    "  {tf_config: {cluster: {ps: [a], worker: [b, b]}}}, {tf_config: null}]");
    EXPECT_TEXT(placement(&launches[0]), "ps/0@p0 ps/1@p1 chief@c worker/0@w0");
    EXPECT_TEXT(placement(&launches[1]),
                "ps/0@p0 ps/1@p1 ps/2@ps-2 chief@p0 worker/0@w0 evaluator@evaluator");
    EXPECT_CONTAINS(launches[1].notes.items[0], "cluster.ps is 3, which overrides the 2");
    EXPECT_TEXT(placement(&launches[2]), "ps/0@a worker/0@b worker/1@b");
    EXPECT_INT(cluster_roles(&launches[3].job.cluster), 5);
}

TEST(tf_config, each_validator_gives_its_verdict)
{
    /* The config, who accepts it (RunConfig, up to 2.0, later), and a reason that is given. */
    static const char *const cases[][3] = {
        {"cluster: {" JOBS "}, task: {type: evaluator, index: 0}", "y-y", "waits for it forever"},
        {"cluster: {" JOBS "}, task: {type: evaluator, index: 1}", "--y", "only evaluator 0"},
        {"cluster: {ps: [a], worker: [b]}", "-yy", "has no 'chief'"},
        {"cluster: {ps: [a], chief: [b]}", "yy-", "needs a ps and a worker"},
        {"cluster: {ps: [a], master: [b]}, task: {type: master, index: 0}", "y--", "'master' is"},
        {"cluster: {ps: [a], master: [b]}, task: {type: evaluator, index: 0}", "---",
         "cannot have"},
        {"cluster: {" JOBS ", master: [m]}", "-y-", "both 'master' and 'chief'"},
        {"cluster: {" JOBS ", board: [m]}", "yy-", "the job 'board'"},
        {"cluster: {" JOBS ", board: [m]}, task: {type: board, index: 0}", "---", "cannot run"},
        {"cluster: {" JOBS ", evaluator: [a, b]}", "y--", "'evaluator' has 2 tasks"},
        {"cluster: {ps: [a], chief: [b, c]}", "---", "'chief' has 2 tasks"},
        {"cluster: {" JOBS "}, task: {type: ps, index: 2}", "---", "'ps' has 2 tasks"},
        {"cluster: {" JOBS "}, task: {type: ps, index: -1}", "-yy", "negative"},
        {"cluster: {" JOBS "}, task: {index: 0}", "--y", "task.type is missing"},
        {"cluster: {ps: [a], chief: [b]}, task: {type: worker, index: 0}", "---", "not in the"},
        {"cluster: {" JOBS "}, model_dir: ''", "-yy", "model_dir is empty"},
        {"cluster: {" JOBS "}, service: x", "-yy", "service is not"},
        {"task: {type: ps, index: 0}", "---", "must be worker 0"},
    };
    static const char *const names[] = {"RunConfig accepts", "2.0 accepts", "distribute accepts"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = xasprintf("tf_config: {%s}", cases[i][0]), verdicts[] = "---";
        const char *message =
            strchr(cases[i][1], 'y') ? READ_LAUNCH(text)->notes.items[0] : REFUSAL(text);
        for (size_t validator = 0; validator < COUNT_OF(names); validator++)
            verdicts[validator] = strstr(message, names[validator]) ? 'y' : '-';
        EXPECT_TEXT(verdicts, cases[i][1]);
        EXPECT_CONTAINS(message, cases[i][2]);
        free(text);
    }
}

static bool awaits(const char *text, const char *filters)
{
    return READ_LAUNCH(text, filters)->job.cluster.chief_awaits_evaluator;
}

TEST(tf_config, the_chief_waits_for_a_listed_evaluator_that_no_filter_hides)
{
    const char *inside = "tf_config: " WITH_EVALUATOR;
    const char *outside = "tf_config: {cluster: {" JOBS "}, task: {type: evaluator, index: 0}}";
    CU_ASSERT_FALSE(awaits(inside, NULL));
    CU_ASSERT_FALSE(awaits(inside, "device_filters=true"));
    CU_ASSERT_FALSE(awaits(inside, "device_filters=['/job:ps', '/job:chief/task:0/cpu:0']"));
    CU_ASSERT_FALSE(awaits(inside, "device_filters=['/job:ps', '/job:evaluator/task:1']"));
    CU_ASSERT_FALSE(awaits(outside, "device_filters=false"));
    CU_ASSERT_FALSE(awaits("cluster: {evaluator: false}", "device_filters=false"));
    CU_ASSERT(awaits(inside, "device_filters=false"));
    CU_ASSERT(awaits(inside, "device_filters=[]"));
    CU_ASSERT(awaits(inside, "device_filters=['/job:ps', '/replica:0/task:0']"));
    CU_ASSERT(awaits(inside, "device_filters=['/job:*']"));
    CU_ASSERT(awaits("{}", "device_filters=false"));
}

TEST(tf_config, errors_name_the_cause)
{
    static const char *const cases[][2] = {
        {"tf_config: missing.json", "t.yaml:1:12: tf_config: cannot read ./missing.json"},
        {"tf_config: '{\"cluster\": '", "t.yaml:1:12: tf_config: in its text:"},
        {"tf_config: \"TF_CONFIG='{}\"", "quote is not closed"},
        {"tf_config: [1]", "takes TF_CONFIG's JSON"},
        {"tf_config: {}", "only parameter server jobs"},
        {"tf_config: {cluster: {chief: [a], PS: [b]}}", "in lower case"},
        {"tf_config: {cluster: {ps: 'a:1'}}", "a list of addresses"},
        {"tf_config: {cluster: {ps: {1: a}}}", "lacks task 0"},
        {"tf_config: {cluster: {ps: ['../x:1'], chief: [a]}}", "not an address"},
        {"tf_config: {cluster: {" JOBS "}, task: {type: ps, index: one}}", "not a whole number"},
        {"device_filters: maybe", "takes true, false or a list"},
        {"device_filters:", "takes true, false or a list"},
        {"device_filters: [ps]", "looks like /job:ps"},
        {"device_filters: ['/jobs:ps']", "looks like /job:ps"},
        {"device_filters: ['/job:ps/task:0']", "hide ps/1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_CONTAINS(REFUSAL(cases[i][0]), cases[i][1]);
}
