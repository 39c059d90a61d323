#include "agent/daemon/supply.h"

#include <glib/gstdio.h>
#include <string.h>

#include "schema/base/log.h"
#include "schema/stack/folder.h"

#define UNANSWERED_MS 10000
#define GIVE_UP_FOR_MS 60000
#define TRIM_AGAIN_MS 1000 /* while leases need more than the budget */

struct supply {
    const struct home *home;
    struct home cache; /* its folder of blobs is the home's FETCHED_BLOB_FOLDER */
    int64_t trim_at_ms;
    struct spool *spool;
    struct intake *intake;
    char wanted[SHA256_TEXT_SIZE]; /* empty while nothing is on its way */
    struct blob_request request;
    int64_t message_id, ask_at_ms;
    GHashTable *given_up; /* from a hash to when it may be tried again */
};

struct supply *supply_new(const struct home *home, struct spool *spool)
{
    struct supply *supply = g_new(struct supply, 1);
    *supply = (struct supply){
        .home = home,
        .cache.path = home_path(home, CACHE_FOLDER),
        .spool = spool,
        .given_up = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    supply->intake = intake_new(&supply->cache);
    /* A runner can be let into only those folders that exist when it is confined. */
    struct error reported_on_use;
    g_free(home_folder(home, BLOB_FOLDER, &reported_on_use));
    g_free(home_folder(home, FETCHED_BLOB_FOLDER, &reported_on_use));
    return supply;
}

void supply_free(struct supply *supply)
{
    g_hash_table_unref(supply->given_up);
    intake_free(supply->intake);
    g_free(supply->cache.path);
    g_free(supply);
}

static bool is_awaited(const struct supply *supply, const char *sha256, int64_t now_ms)
{
    const int64_t *retry_at_ms = g_hash_table_lookup(supply->given_up, sha256);
    return !blob_exists(supply->home, sha256) && !blob_exists(&supply->cache, sha256) &&
           (!retry_at_ms || now_ms >= *retry_at_ms);
}

/* Returns whether the lease must wait for the blob. */
static bool want(struct supply *supply, const char *sha256, int64_t now_ms)
{
    if (!is_awaited(supply, sha256, now_ms))
        return false;
    if (!*supply->wanted) {
        g_strlcpy(supply->wanted, sha256, sizeof supply->wanted);
        supply->request = (struct blob_request){supply->wanted, 0};
        supply->ask_at_ms = 0;
    }
    return true;
}

GHashTable *blob_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void blob_set_add_lease(GHashTable *blobs, const struct lease *lease)
{
    for (size_t i = 0; i < lease->n_codes; i++)
        if (sha256_is_valid(lease->codes[i].hash))
            g_hash_table_add(blobs, g_strdup(lease->codes[i].hash));
    char sha256[SHA256_TEXT_SIZE];
    for (size_t i = 0; i < lease->n_jobs; i++)
        for (const char *key = lease->jobs[i].case_key; case_key_next_blob(&key, sha256);)
            g_hash_table_add(blobs, g_strdup(sha256));
}

bool supply_is_ready(struct supply *supply, const struct lease *lease, int64_t now_ms)
{
    g_autoptr(GHashTable) blobs = blob_set_new();
    blob_set_add_lease(blobs, lease);
    g_autoptr(GList) hashes = g_hash_table_get_keys(blobs);
    for (const GList *hash = hashes; hash; hash = hash->next) {
        if (want(supply, hash->data, now_ms))
            return false;
        g_autofree char *path = blob_path(&supply->cache, hash->data);
        g_utime(path, NULL); /* a copy's time is that of its last use */
    }
    return true;
}

bool supply_trim_is_due(const struct supply *supply, int64_t now_ms)
{
    return now_ms >= supply->trim_at_ms;
}

void supply_trim(struct supply *supply, int64_t budget_bytes, GHashTable *in_use, int64_t now_ms)
{
    g_autofree char *folder = home_path(supply->home, FETCHED_BLOB_FOLDER);
    bool fits = folder_trim(folder, budget_bytes, in_use);
    supply->trim_at_ms = fits ? INT64_MAX : now_ms + TRIM_AGAIN_MS;
}

const struct blob_request *supply_ask(struct supply *supply, int64_t message_id, int64_t now_ms)
{
    if (!*supply->wanted || now_ms < supply->ask_at_ms)
        return NULL;
    supply->message_id = message_id;
    supply->ask_at_ms = now_ms + UNANSWERED_MS;
    return &supply->request;
}

static int take_chunk(struct supply *supply, const struct message *reply, struct error *err)
{
    if (reply->kind != MSG_BLOB_GET)
        return fail(err, ERR_HOST, "%s",
                    reply->kind == MSG_FAILURE ? ((const struct failure *)reply->body)->text
                                               : "the farm answered another question");
    struct blob_chunk chunk = *(const struct blob_chunk *)reply->body;
    struct blob_receipt receipt;
    chunk.sha256 = supply->wanted;
    if (intake_add(supply->intake, &chunk, &receipt, err) < 0)
        return -1;
    supply->request.offset = receipt.received;
    supply->ask_at_ms = 0;
    if (receipt.stored) {
        *supply->wanted = '\0';
        supply->trim_at_ms = 0;
    }
    return 0;
}

static gboolean has_passed(G_GNUC_UNUSED void *sha256, void *retry_at_ms, void *now_ms)
{
    return *(int64_t *)retry_at_ms <= *(int64_t *)now_ms;
}

bool supply_take(struct supply *supply, const struct message *reply, int64_t now_ms)
{
    if (!*supply->wanted || !reply->id || reply->id != supply->message_id)
        return false;
    supply->message_id = 0;
    struct error cause;
    if (take_chunk(supply, reply, &cause) < 0) {
        log_line("cannot fetch blob %s: %s", supply->wanted, cause.text);
        /* A full disk pauses the host, and is no reason for its jobs to give errors. */
        int64_t retry_at_ms = now_ms + (spool_is_full(supply->spool) ? 0 : GIVE_UP_FOR_MS);
        g_hash_table_foreach_remove(supply->given_up, has_passed, &now_ms);
        g_hash_table_insert(supply->given_up, g_strdup(supply->wanted),
                            g_memdup2(&retry_at_ms, sizeof retry_at_ms));
        *supply->wanted = '\0';
    }
    return true;
}
