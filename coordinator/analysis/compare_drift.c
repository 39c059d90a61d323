#include "coordinator/analysis/compare_drift.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/portable/random.h"

/* Scanning this many rows of outputs costs as much as looking up one match's. */
#define ROWS_FOR_A_LOOKUP 10

static void weigh_output(struct match *match, struct query *row, struct arena *arena)
{
    const struct output before = {
        .max_abs = query_real(row, "a_max"),
        .mean_abs = query_real(row, "a_mean"),
        .rmse = query_real(row, "a_rmse"),
        .expected_rmse = query_real(row, "a_expected"),
        .score = query_real(row, "a_score"),
    };
    const struct output after = {
        .max_abs = query_real(row, "b_max"),
        .mean_abs = query_real(row, "b_mean"),
        .rmse = query_real(row, "b_rmse"),
        .expected_rmse = query_real(row, "b_expected"),
        .score = query_real(row, "b_score"),
    };
    double grown = error_growth(&before, &after), shrunk = error_growth(&after, &before);
    if (grown > 1 && (match->change != CHANGE_DRIFT || grown > match->growth)) {
        match->change = CHANGE_DRIFT;
        match->growth = grown;
    } else if (shrunk > 1 && match->change == CHANGE_BITS) {
        match->change = CHANGE_MORE_ACCURATE;
        match->growth = 1 / shrunk;
    } else {
        return;
    }
    match->output = query_keep(row, "name", arena);
}

static int weigh_matches(struct source *source, struct match *const *matches, size_t count,
                         struct arena *arena, struct error *err)
{
    static const char sql[] =
        "SELECT b.result, b.name, a.max_abs AS a_max, a.mean_abs AS a_mean,"
        "  a.rmse AS a_rmse, a.expected_rmse AS a_expected, a.score AS a_score,"
        "  b.max_abs AS b_max, b.mean_abs AS b_mean, b.rmse AS b_rmse,"
        "  b.expected_rmse AS b_expected, b.score AS b_score "
        "FROM json_each(?1) CROSS JOIN outputs AS a ON a.result = CAST(key AS INTEGER)"
        "  CROSS JOIN outputs AS b ON b.result = value AND b.name = a.name "
        "WHERE a.expected_rmse IS NULL OR b.expected_rmse IS NULL"
        "  OR max(a.rmse, b.rmse) > min(a.rmse, b.rmse) * " G_STRINGIFY(DRIFT_FACTOR);
    g_autoptr(GHashTable) by_later = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GString) ids = g_string_new("{");
    for (size_t i = 0; i < count; i++) {
        g_hash_table_insert(by_later, (void *)&matches[i]->after->id, matches[i]);
        g_string_append_printf(ids, "%s\"%" PRId64 "\":%" PRId64, i > 0 ? "," : "",
                               matches[i]->before->id, matches[i]->after->id);
    }
    g_string_append_c(ids, '}');
    SCOPED(query_close) struct query *rows = QUERY(source, sql, TEXT_CELL(ids->str));
    while (query_next(rows)) {
        struct match *match = g_hash_table_lookup(by_later, &(int64_t){query_int(rows, "result")});
        if (match)
            weigh_output(match, rows, arena);
    }
    return query_check(rows, err);
}

/* The ids between which one side's results lie. */
struct span {
    int64_t first, last;
};

static size_t span_length(struct span span)
{
    return (size_t)(span.last - span.first + 1);
}

static void widen(struct span *span, int64_t id)
{
    *span = (struct span){MIN(span->first, id), MAX(span->last, id)};
}

/* Gives each result of the span a hash of the powers of two in which its large errors lie. */
static int hash_large_errors(struct source *source, struct span span, uint64_t *hashes,
                             struct error *err)
{
    static const char sql[] =
        "SELECT result, name, iif(expected_rmse IS NULL, -score, rmse) AS size FROM outputs "
        "WHERE result BETWEEN ?1 AND ?2 AND " ERROR_IS_LARGE_SQL;
    for (int64_t first = span.first; first <= span.last; first += IDS_IN_A_QUERY) {
        int64_t last = MIN(first + IDS_IN_A_QUERY - 1, span.last);
        SCOPED(query_close)
        struct query *rows = QUERY(source, sql, INT_CELL(first), INT_CELL(last));
        while (query_next(rows)) {
            int64_t place = CLAMP(query_int(rows, "result"), first, last) - span.first;
            uint64_t output = hash_mix(g_str_hash(query_text(rows, "name")));
            double size = query_real(rows, "size"); /* the sign tells a score from an RMSE */
            hashes[place] += hash_mix(hash_mix(output + (size < 0)) + (uint64_t)ilogb(size));
        }
        if (query_check(rows, err) < 0)
            return -1;
    }
    return 0;
}

/* Most errors are small, or about the same on both sides, which a scan tells sooner than look-ups.
 */
static int drop_steady_errors(struct source *source, GPtrArray *matches, struct error *err)
{
    struct span before = {INT64_MAX, 0}, after = before;
    for (guint i = 0; i < matches->len; i++) {
        const struct match *match = matches->pdata[i];
        widen(&before, match->before->id);
        widen(&after, match->after->id);
    }
    if (matches->len == 0 ||
        span_length(before) + span_length(after) > (size_t)matches->len * ROWS_FOR_A_LOOKUP)
        return 0;
    g_autofree uint64_t *earlier = g_new0(uint64_t, span_length(before));
    g_autofree uint64_t *later = g_new0(uint64_t, span_length(after));
    if (hash_large_errors(source, before, earlier, err) < 0 ||
        hash_large_errors(source, after, later, err) < 0)
        return -1;
    gint kept = 0;
    for (guint i = 0; i < matches->len; i++) {
        struct match *match = matches->pdata[i];
        if (earlier[match->before->id - before.first] != later[match->after->id - after.first])
            matches->pdata[kept++] = match;
    }
    g_ptr_array_set_size(matches, kept);
    return 0;
}

int contrast_find_drift(struct source *source, struct arena *arena, struct contrast *contrast,
                        struct error *err)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (size_t i = 0; i < contrast->n_matches; i++)
        if (contrast->matches[i].change == CHANGE_BITS)
            g_ptr_array_add(changed, &contrast->matches[i]);
    if (drop_steady_errors(source, changed, err) < 0)
        return -1;
    for (guint i = 0; i < changed->len; i += IDS_IN_A_QUERY)
        if (weigh_matches(source, (struct match *const *)changed->pdata + i,
                          MIN(changed->len - i, IDS_IN_A_QUERY), arena, err) < 0)
            return -1;
    return 0;
}
