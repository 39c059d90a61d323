#include "schema/stack/folder.h"

#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#include "schema/base/file.h"

#define STAT_BLOCK_BYTES 512

struct selection {
    const char *pattern;
    int64_t total_bytes;
};

/* Calls `visit` for each file and link, and for each folder after what it holds. */
static void walk(const char *path, void (*visit)(const FTSENT *, struct selection *),
                 struct selection *selection)
{
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (const FTSENT *node; (node = fts_read(tree));) {
        if (node->fts_info != FTS_D)
            visit(node, selection);
    }
    fts_close(tree);
}

static bool is_selected(const FTSENT *node, const struct selection *selection)
{
    return node->fts_info == FTS_F && g_pattern_match_simple(selection->pattern, node->fts_name);
}

static void remove_node(const FTSENT *node, G_GNUC_UNUSED struct selection *selection)
{
    remove(node->fts_path);
}

static void add_size(const FTSENT *node, struct selection *selection)
{
    if (is_selected(node, selection))
        selection->total_bytes += node->fts_statp->st_size;
}

static void sync_node(const FTSENT *node, struct selection *selection)
{
    struct error ignored;
    if (is_selected(node, selection))
        file_sync(node->fts_path, &ignored);
}

void folder_remove(const char *path)
{
    walk(path, remove_node, NULL);
}

int64_t folder_size(const char *path, const char *pattern)
{
    struct selection selection = {pattern, 0};
    walk(path, add_size, &selection);
    return selection.total_bytes;
}

void folder_sync(const char *path, const char *pattern)
{
    walk(path, sync_node, &(struct selection){pattern, 0});
}

static int compare_ages(const FTSENT **left, const FTSENT **right)
{
    const struct timespec a = (*left)->fts_statp->st_mtim, b = (*right)->fts_statp->st_mtim;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (int)(a.tv_nsec - b.tv_nsec);
}

/* A small file takes a whole block, and a file system may count a new file's blocks late. */
static int64_t disk_bytes(const FTSENT *node)
{
    const struct stat *status = node->fts_statp;
    return node->fts_info == FTS_F ? MAX(status->st_size, status->st_blocks * STAT_BLOCK_BYTES) : 0;
}

bool folder_trim(const char *path, int64_t budget_bytes, GHashTable *kept)
{
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_ages);
    if (!tree)
        return true;
    const FTSENT *oldest = fts_read(tree) ? fts_children(tree, 0) : NULL;
    int64_t used_bytes = 0;
    for (const FTSENT *node = oldest; node; node = node->fts_link)
        used_bytes += disk_bytes(node);
    for (const FTSENT *node = oldest; node && used_bytes > budget_bytes; node = node->fts_link) {
        if (node->fts_info != FTS_F || (kept && g_hash_table_contains(kept, node->fts_name)))
            continue;
        g_autofree char *file = g_build_filename(path, node->fts_name, NULL);
        if (remove(file) == 0)
            used_bytes -= disk_bytes(node);
    }
    fts_close(tree);
    return used_bytes <= budget_bytes;
}
