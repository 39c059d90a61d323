#include "coordinator/store/backup.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "coordinator/store/blobs.h"
#include "coordinator/store/db.h"
#include "coordinator/store/members.h"
#include "coordinator/store/transfer.h"
#include "schema/base/destination.h"
#include "schema/base/file.h"
#include "schema/stack/folder.h"
#include "schema/wire/transfer.h"

/* Writes the copy at `draft`. */
typedef int draft_writer(const struct home *home, const char *draft, void *context,
                         struct error *err);

/* The draft lies in a private folder beside `path`, so that moving it is atomic. */
static int publish(const struct home *home, const char *path, draft_writer *write, void *context,
                   struct error *err)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (destination_check_new(absolute, err) < 0)
        return -1;
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *folder = g_strconcat(absolute, ".partial-XXXXXX", NULL);
    if (!g_mkdtemp(folder))
        return fail(err, ERR_INPUT, "cannot write in %s: %s", parent, g_strerror(errno));
    g_autofree char *draft = g_build_filename(folder, "draft", NULL);
    int rc = write(home, draft, context, err) < 0 ? -1 : file_sync(draft, err);
    if (rc == 0) /* again, since the copy may have taken minutes */
        rc = destination_check_new(absolute, err);
    if (rc == 0 && rename(draft, absolute) < 0)
        rc = fail(err, ERR_HOST, "%s: %s", path, g_strerror(errno));
    folder_remove(folder);
    return rc < 0 ? -1 : file_sync(parent, err);
}

static struct transfer *open_history(const struct home *home, struct error *err)
{
    g_autofree char *path = home_path(home, HISTORY_FILE);
    return transfer_open(path, err);
}

static int write_history(const struct home *home, const char *draft, G_GNUC_UNUSED void *context,
                         struct error *err)
{
    SCOPED(transfer_close) struct transfer *history = open_history(home, err);
    return !history || transfer_backup(history, draft, err) < 0 ? -1 : file_sync(draft, err);
}

static int make_folder(const char *path, struct error *err)
{
    if (mkdir(path, S_IRWXU) < 0)
        return fail(err, ERR_HOST, "%s: %s", path, g_strerror(errno));
    return 0;
}

static int copy_file(const char *from, const char *to, struct error *err)
{
    GError *cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(from, FALSE, &cause);
    if (!file)
        return fail_glib(err, ERR_HOST, cause);
    struct bytes contents = {g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
    return file_write_private(to, contents, err);
}

static bool is_key_of_farm(const char *name)
{
    return strcmp(name, SERVER_KEY_NAME) == 0;
}

static int copy_folder(const struct home *home, const char *name, bool (*is_wanted)(const char *),
                       const char *draft, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    g_autofree char *from = home_path(home, name);
    if (!g_file_test(from, G_FILE_TEST_EXISTS))
        return 0;
    GError *cause = NULL;
    g_autoptr(GDir) folder = g_dir_open(from, 0, &cause);
    if (!folder)
        return fail_glib(err, ERR_HOST, cause);
    const char *to = arena_printf(arena, "%s/%s", draft, name);
    if (make_folder(to, err) < 0)
        return -1;
    for (const char *entry; (entry = g_dir_read_name(folder));) {
        if (is_wanted(entry) && copy_file(arena_printf(arena, "%s/%s", from, entry),
                                          arena_printf(arena, "%s/%s", to, entry), err) < 0)
            return -1;
    }
    return file_sync(to, err);
}

/* A blob is stored before any row that refers to it, so the blobs are copied after the rows. */
static int write_home(const struct home *home, const char *draft, void *context, struct error *err)
{
    g_autofree char *history = g_build_filename(draft, HISTORY_FILE, NULL);
    if (make_folder(draft, err) < 0 || write_history(home, history, context, err) < 0 ||
        copy_folder(home, "keys", is_key_of_farm, draft, err) < 0)
        return -1;
    return copy_folder(home, "blobs", sha256_is_valid, draft, err);
}

int backup_home(const struct home *home, const char *path, struct error *err)
{
    return publish(home, path, g_str_has_suffix(path, ".db") ? write_history : write_home, NULL,
                   err);
}

static int export_blob(const struct home *home, struct store *store, const char *sha256,
                       struct error *err)
{
    struct blob_request request = {.sha256 = sha256};
    struct blob_chunk chunk;
    do {
        SCOPED(arena_free) struct arena *arena = arena_new();
        if (blob_read_chunk(home, &request, arena, &chunk, err) < 0)
            return -1;
        db_write_blob(store, "REPLACE INTO exported_blob VALUES (?, ?, ?, ?)",
                      ARGS(TEXT_CELL(sha256), INT_CELL(chunk.offset), INT_CELL(chunk.size)),
                      chunk.data);
        request.offset += (int64_t)chunk.data.size;
    } while (request.offset < chunk.size);
    return 0;
}

static int export_blobs(const struct home *home, struct store *store, struct error *err)
{
    db_write(store,
             "CREATE TABLE exported_blob (sha256, start, size, data, PRIMARY KEY (sha256, start))",
             NO_ARGS);
    g_autoptr(GHashTable) named = store_named_blobs(store);
    GHashTableIter names;
    g_hash_table_iter_init(&names, named);
    for (void *sha256; g_hash_table_iter_next(&names, &sha256, NULL);) {
        if (blob_exists(home, sha256) && export_blob(home, store, sha256, err) < 0)
            return -1;
    }
    return 0;
}

struct export
{
    const GArray *runs;
    struct chore_reply *total;
};

static int write_export(const struct home *home, const char *draft, void *context,
                        struct error *err)
{
    const struct export *export = context;
    SCOPED(transfer_close) struct transfer *history = open_history(home, err);
    SCOPED(store_close) struct store *store = history ? store_open(draft, false, err) : NULL;
    if (!store)
        return -1;
    for (*export->total = (struct chore_reply){0}; !export->total->done;) {
        struct chore_reply step;
        if (transfer_step(history, store, export->runs, &step, err) < 0)
            return -1;
        chore_add_step(export->total, &step);
    }
    if (export->runs && export->total->runs < export->runs->len)
        return fail(err, ERR_INPUT, "only a run that has ended can be exported; wait for it first");
    return export_blobs(home, store, err) < 0 ? -1 : store_commit(store, err);
}

int export_home(const struct home *home, const GArray *runs, const char *path,
                struct chore_reply *total, struct error *err)
{
    return publish(home, path, write_export, &(struct export){runs, total}, err);
}

int import_blobs(const struct home *home, const char *path, struct error *err)
{
    SCOPED(transfer_close) struct transfer *export = transfer_open(path, err);
    return export ? transfer_blobs(export, home, err) : -1;
}
