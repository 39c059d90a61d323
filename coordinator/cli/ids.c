#include "coordinator/cli/ids.h"

#include <string.h>
#include <sys/stat.h>

#define LOCAL_PREFIX "local:"

/* The file `last` is a key file with the newest run in each history, and which history has the
 * newest of all. A farm goes by its server's key, so a home that moves to another starts afresh. */
static const char last_group[] = "last", newest_key[] = "newest", local_history[] = "local";

static const char *history_name(const struct client *client)
{
    if (!client->remote)
        return local_history;
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, client->credential.server_key, -1);
    return arena_text(client->arena, digest);
}

static GKeyFile *last_load(const struct home *home)
{
    g_autofree char *path = home_path(home, "last");
    GKeyFile *file = g_key_file_new();
    g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL);
    return file;
}

int last_run_store(const struct client *client, int64_t run, struct error *err)
{
    g_autoptr(GKeyFile) file = last_load(client->home);
    g_key_file_set_string(file, last_group, newest_key, history_name(client));
    g_key_file_set_int64(file, last_group, history_name(client), run);

    gsize size = 0;
    g_autofree char *text = g_key_file_to_data(file, &size, NULL);
    g_autofree char *path = home_path(client->home, "last");
    GError *cause = NULL;
    if (!g_file_set_contents_full(path, text, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT,
                                  S_IRUSR | S_IWUSR, &cause))
        return fail_glib(err, ERR_HOST, cause);
    return 0;
}

static void turn_to_last_history(struct client *client)
{
    g_autoptr(GKeyFile) file = last_load(client->home);
    g_autofree char *newest = g_key_file_get_string(file, last_group, newest_key, NULL);
    if (g_strcmp0(newest, local_history) == 0)
        client->remote = false;
}

static int last_run_find(const struct client *client, int64_t *run, struct error *err)
{
    g_autoptr(GKeyFile) file = last_load(client->home);
    *run = g_key_file_get_int64(file, last_group, history_name(client), NULL);
    if (*run <= 0)
        return fail(err, ERR_INPUT,
                    "there is no last run: this home has submitted nothing to this history; "
                    "`gpufarm status --all` lists its runs");
    return 0;
}

static const char *skip_local(const char *word)
{
    bool has_prefix = g_ascii_strncasecmp(word, LOCAL_PREFIX, strlen(LOCAL_PREFIX)) == 0;
    return has_prefix ? word + strlen(LOCAL_PREFIX) : word;
}

/* Skips the prefix, and returns whether the id is in the home's own history. */
static bool take_local(const struct invocation *call, const char **word)
{
    const char *whole = *word;
    *word = skip_local(whole);
    return *word != whole || option_given(call, "local");
}

static bool parse_id(const char *text, int64_t *id)
{
    return g_ascii_string_to_signed(text, 10, 1, INT64_MAX, id, NULL);
}

static bool parse_lettered_id(const char *text, char letter, int64_t *id)
{
    return g_ascii_tolower(*text) == letter && parse_id(text + 1, id);
}

bool word_is_run(const char *word)
{
    int64_t id;
    return parse_id(skip_local(word), &id) || g_ascii_strcasecmp(skip_local(word), "last") == 0;
}

bool word_is_id(const char *word, char letter)
{
    int64_t id;
    return parse_lettered_id(skip_local(word), letter, &id);
}

static int find_id(struct client *client, const char *sql, int64_t id, const char *what,
                   struct error *err)
{
    struct source *source = client_source(client, err);
    if (!source)
        return -1;
    SCOPED(query_close) struct query *rows = QUERY(source, sql, INT_CELL(id));
    return query_expect(rows, err, "this history has no %s%" G_GINT64_FORMAT "%s", what, id,
                        client->remote ? "; this home's own ids start with " LOCAL_PREFIX : "");
}

static int check_present(struct client *client, const char *sql, int64_t id, const char *what,
                         struct error *err)
{
    client_announce(client);
    return find_id(client, sql, id, what, err);
}

/* `last` gives 0. */
static int parse_run(const char *word, int64_t *run, struct error *err)
{
    *run = 0;
    if (g_ascii_strcasecmp(word, "last") == 0 || parse_id(word, run))
        return 0;
    return fail(err, ERR_INPUT, "\"%s\" is %s; give a run's id, such as 12, or `last`", word,
                parse_lettered_id(word, 'r', run) ? "a result" : "not a run");
}

static int find_run(struct client *client, int64_t *run, struct error *err)
{
    if (*run == 0 && last_run_find(client, run, err) < 0)
        return -1;
    return find_id(client, "SELECT 1 FROM runs WHERE id = ?1", *run, "run ", err);
}

struct client *client_open_run(const struct invocation *call, const char *word, int64_t *run,
                               struct error *err)
{
    bool local = take_local(call, &word);
    if (parse_run(word, run, err) < 0)
        return NULL;
    SCOPED(client_close) struct client *client = client_open(local, err);
    if (!client)
        return NULL;
    if (*run == 0)
        turn_to_last_history(client);
    client_announce(client);
    return find_run(client, run, err) < 0 ? NULL : g_steal_pointer(&client);
}

int client_find_run(struct client *client, const struct invocation *call, const char *word,
                    int64_t *run, struct error *err)
{
    bool local = take_local(call, &word);
    if (parse_run(word, run, err) < 0)
        return -1;
    if (local && client->remote)
        return fail(err, ERR_INPUT, "a local run cannot be set against the farm's results");
    if (!local && *run != 0 && client->joined && !client->remote)
        return fail(
            err, ERR_INPUT,
            "run %s is the farm's, and this command uses the local history, whose ids start "
            "with " LOCAL_PREFIX,
            word);
    return find_run(client, run, err);
}

struct client *client_open_result(const struct invocation *call, const char *word, int64_t *result,
                                  struct error *err)
{
    bool local = take_local(call, &word);
    if (!parse_lettered_id(word, 'r', result)) {
        error_set(err, ERR_INPUT,
                  "\"%s\" is not a result; give r and its id, such as r4711 "
                  "(`gpufarm show RUN --results` lists them)",
                  word);
        return NULL;
    }
    SCOPED(client_close) struct client *client = client_open(local, err);
    if (!client ||
        check_present(client, "SELECT 1 FROM results WHERE id = ?1", *result, "result r", err) < 0)
        return NULL;
    return g_steal_pointer(&client);
}

struct client *client_open_bisection(const struct invocation *call, const char *word,
                                     int64_t *bisection, struct error *err)
{
    bool local = take_local(call, &word);
    if (!parse_lettered_id(word, 'b', bisection)) {
        error_set(err, ERR_INPUT, "\"%s\" is not a bisection; give b and its id, such as b3", word);
        return NULL;
    }
    SCOPED(client_close) struct client *client = client_open(local, err);
    if (!client || check_present(client, "SELECT 1 FROM bisections WHERE id = ?1", *bisection,
                                 "bisection b", err) < 0)
        return NULL;
    return g_steal_pointer(&client);
}
