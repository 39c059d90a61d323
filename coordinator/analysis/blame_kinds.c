#include "coordinator/analysis/blame_kinds.h"

#include "coordinator/report/reason.h"
#include "kernels/portable/random.h"

struct failing_case {
    int64_t id;
    uint64_t kind; /* the sum of its failures' hashes */
};

static uint64_t hash_failure(struct query *row, GHashTable *old, GString *text)
{
    bool is_old = g_hash_table_contains(old, GSIZE_TO_POINTER(query_int(row, "id")));
    uint64_t hash = hash_mix(is_old || query_int(row, "is_excused"));
    hash = hash_mix(hash + (uint64_t)query_int(row, "operation"));
    hash = hash_mix(hash + (uint64_t)query_int(row, "environment"));
    g_string_assign(text, query_text(row, "status"));
    reason_blank_numbers(query_text(row, "reason"), text);
    return hash_mix(hash + g_str_hash(text->str));
}

static int read_kinds(struct source *source, int64_t run, GHashTable *old, GArray *failing,
                      struct error *err)
{
    static const char sql[] =
        "SELECT test_case, r.id, known OR r.id IN old_failure AS is_excused, operation,"
        "  environment, status, reason, job "
        "FROM result AS r CROSS JOIN test_case AS c ON c.id = test_case "
        "WHERE run = ?1 AND +status IN ('fail', 'crash', 'timeout')";
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    SCOPED(query_close) struct query *rows = QUERY_PAGED(source, "job", sql, INT_CELL(run));
    while (query_next(rows)) {
        struct failing_case test = {query_int(rows, "test_case"), 0};
        void *place = NULL;
        if (!g_hash_table_lookup_extended(places, GSIZE_TO_POINTER(test.id), NULL, &place)) {
            place = GSIZE_TO_POINTER(failing->len);
            g_hash_table_insert(places, GSIZE_TO_POINTER(test.id), place);
            g_array_append_val(failing, test);
        }
        g_array_index(failing, struct failing_case, GPOINTER_TO_SIZE(place)).kind +=
            hash_failure(rows, old, text);
    }
    return query_check(rows, err);
}

int blame_missed_kinds(struct source *source, int64_t run, GHashTable *old, GHashTable *taken,
                       GArray *cases, struct error *err)
{
    g_autoptr(GArray) failing = g_array_new(FALSE, FALSE, sizeof(struct failing_case));
    if (read_kinds(source, run, old, failing, err) < 0)
        return -1;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < failing->len; i++) {
        struct failing_case test = g_array_index(failing, struct failing_case, i);
        if (g_hash_table_contains(taken, GSIZE_TO_POINTER(test.id)))
            g_hash_table_add(seen, GSIZE_TO_POINTER(test.kind));
    }
    for (guint i = 0; i < failing->len; i++) {
        struct failing_case test = g_array_index(failing, struct failing_case, i);
        if (g_hash_table_add(seen, GSIZE_TO_POINTER(test.kind)))
            g_array_append_val(cases, test.id);
    }
    return 0;
}
