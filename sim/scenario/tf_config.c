#include "sim/scenario/tf_config.h"

#include "sim/base/fs.h"
#include "sim/base/parse.h"

#define BLANKS " \t\r\n"

static const char *skip_word(const char *text, const char *word)
{
    text += strspn(text, BLANKS);
    return strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : text;
}

/* The line of a launch script, or of `env`, that sets TF_CONFIG, else the text; NULL if several do.
 */
static const char *find_assignment(const char *text)
{
    const char *found = NULL;
    for (const char *line = text; *line;
         line += strcspn(line, "\r\n"), line += strspn(line, BLANKS)) {
        const char *name = skip_word(skip_word(line, "export "), "declare -x ");
        if (strncmp(name + strspn(name, BLANKS), "TF_CONFIG=", strlen("TF_CONFIG=")) != 0)
            continue;
        if (found)
            return NULL;
        found = line;
    }
    return found ? found : text;
}

/* Past a byte order mark and `export TF_CONFIG=`, where the text has them. */
static const char *skip_assignment(const char *text)
{
    static const char *const words[] = {"\xef\xbb\xbf", "export ", "declare -x ",
                                        "TF_CONFIG",    "=",       ""};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        text = skip_word(text, words[i]);
    return text;
}

/* The first word, as a shell would unquote it. Nothing is expanded. NULL if a quote stays open. */
static char *shell_word(const char *text)
{
    AUTO(buffer_free) struct buffer word = {0};
    char quote = 0;
    for (; *text && (quote || !strchr(BLANKS ";", *text)); text++) {
        if (*text == '\\' && quote != '\'' && text[1] && (!quote || strchr("\"\\$`\n", text[1]))) {
            if (*++text != '\n')
                buffer_add(&word, text, 1);
        } else if (quote ? *text == quote : *text == '\'' || *text == '"') {
            quote = quote ? 0 : *text;
        } else {
            buffer_add(&word, text, 1);
        }
    }
    return quote ? NULL : buffer_take(&word);
}

static void place_all(struct node *node, struct place place)
{
    node->place = node->key_place = place;
    VEC_EACH (child, &node->children)
        place_all(*child, place);
}

/* What is not JSON may be a mapping in YAML, as is the Python dict that people paste in its place.
 */
static struct node *parse_value(const char *text, const char *start, bool alone, const char *name,
                                struct error *error)
{
    struct node *root = document_parse_json(text, start - text, alone, name, error);
    if (root)
        return root;
    bool meant_as_json = *start == '{' && start[1 + strspn(start + 1, BLANKS)] == '"';
    struct error as_yaml;
    /* Blank lines stay, so that an error has the file's line number. */
    const char *yaml = text + strspn(text, " \r\n") == start ? text : start;
    return document_parse(yaml, strlen(yaml), name, meant_as_json ? &as_yaml : error);
}

static struct node *parse_text(const char *text, const char *name, struct error *error)
{
    const char *assignment = find_assignment(text);
    if (!assignment)
        return fail_null(error, "%s sets TF_CONFIG more than once; keep any one task's", name);
    const char *start = skip_assignment(assignment);
    /* `env` prints the value bare, with other variables after it. */
    bool assigned = memchr(assignment, '=', start - assignment);
    if (*start != '\'' && *start != '"')
        return parse_value(text, start, !assigned, name, error);
    AUTO_FREE char *word = shell_word(start);
    if (!word)
        return fail_null(error, "%s: a shell quote is not closed", name);
    return parse_value(word, word + strspn(word, BLANKS), true, name, error);
}

static struct node *read_file(struct binder *binder, const struct node *name)
{
    AUTO_FREE char *path = binder_find_file(binder, name, name->text);
    AUTO(buffer_free) struct buffer text = {0};
    if (fs_read(path, MAX_DOCUMENT_BYTES, &text, binder->error) < 0)
        return NULL;
    return strlen(buffer_text(&text)) == text.size
               ? parse_text(buffer_text(&text), path, binder->error)
               : document_parse(text.data, text.size, path, binder->error); /* UTF-16 */
}

static struct node *load(struct binder *binder, const struct node *value)
{
    if (value->kind != NODE_TEXT)
        return node_copy(value);
    bool is_file = !strchr(value->text, '{');
    struct node *root =
        is_file ? read_file(binder, value) : parse_text(value->text, "in its text", binder->error);
    if (!root)
        error_at(binder->error, value->place, "tf_config: %s", binder->error->text);
    else if (!is_file)
        place_all(root, value->place);
    return root;
}

/* ClusterSpec also takes a job as a mapping from task index to address. */
static int list_by_index(struct node *job, struct error *error)
{
    struct node *list = node_new(NODE_LIST);
    list->place = job->place;
    for (size_t i = 0; i < job->children.count; i++) {
        AUTO_FREE char *index = xasprintf("%zu", i);
        const struct node *address = node_get_exact(job, index);
        if (!address) {
            node_free(list);
            return fail_at(error, job->place,
                           "tf_config: the job '%s' lacks task %zu; list every task of the cluster",
                           job->key, i);
        }
        node_append(list, node_copy(address));
    }
    node_replace(job, list);
    return 0;
}

static int check_job(struct node *job, struct error *error)
{
    if (job->kind == NODE_MAP && list_by_index(job, error) < 0)
        return -1;
    bool sound = job->kind == NODE_LIST;
    VEC_EACH (address, &job->children)
        sound &= (*address)->kind == NODE_TEXT;
    if (!sound)
        return fail_at(error, job->place,
                       "tf_config: the job '%s' takes a list of addresses, as in [\"host0:2222\"]",
                       job->key);
    return 0;
}

static const struct node *given(const struct node *map, const char *key)
{
    const struct node *node = node_get_exact(map, key);
    return node_given(node) ? node : NULL;
}

int tf_config_read(struct binder *binder, const struct node *value, struct tf_config *config)
{
    *config = (struct tf_config){load(binder, value)};
    const struct node *root = config->root;
    if (!root)
        return -1;
    if (root->kind != NODE_MAP)
        return reject(binder, value,
                      "tf_config takes TF_CONFIG's JSON, a mapping, or the name of a file with it");
    config->cluster = given(root, "cluster");
    config->task = given(root, "task");
    if (config->cluster && config->cluster->kind != NODE_MAP)
        return reject(binder, config->cluster, "tf_config: cluster maps job names to addresses");
    if (config->task && config->task->kind != NODE_MAP)
        return reject(binder, config->task, "tf_config: task is a mapping with type and index");
    if (config->cluster)
        VEC_EACH (job, &config->cluster->children)
            if (check_job(*job, binder->error) < 0)
                return -1;
    if (config->task && config->task->children.count == 0)
        config->task = NULL;
    config->type = given(config->task, "type");
    config->index = given(config->task, "index");
    if (config->index && parse_integer(config->index->text, &config->task_index, binder->error) < 0)
        return reject(binder, config->index, "tf_config: task.index: %s", binder->error->text);
    return 0;
}
