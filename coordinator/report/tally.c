#include "coordinator/report/tally.h"

#include "coordinator/analysis/environments.h"
#include "coordinator/report/groups.h"
#include "kernels/portable/random.h"

struct counter {
    struct tally tally;
    int64_t operation;
    uint64_t place;
};

struct census {
    struct source *source;
    const struct tally_rules *rules;
    struct arena *arena;
    struct tallies *tallies;
    struct environments *environments;
    GHashTable *counters;
    uint64_t coverage; /* a sum, so that the order of jobs does not matter */
};

static guint counter_hash(gconstpointer item)
{
    const struct counter *counter = item;
    return (guint)(hash_mix((uint64_t)counter->tally.environment) + (uint64_t)counter->operation);
}

static gboolean counter_equal(gconstpointer left, gconstpointer right)
{
    const struct counter *a = left, *b = right;
    return a->operation == b->operation && a->tally.environment == b->tally.environment &&
           a->tally.status == b->tally.status && a->tally.is_excused == b->tally.is_excused;
}

static struct counter *find_counter(struct census *census, const struct counter *wanted,
                                    struct error *err)
{
    struct counter *counter = g_hash_table_lookup(census->counters, wanted);
    if (counter)
        return counter;
    const struct env_record *env =
        environments_get(census->environments, wanted->tally.environment, err);
    SCOPED(query_close)
    struct query *row = QUERY(census->source, "SELECT name FROM operation WHERE id = ?1",
                              INT_CELL(wanted->operation));
    if (!env || query_expect(row, err, "a case has no operation") < 0)
        return NULL;
    counter = arena_copy(census->arena, wanted, 1, sizeof *wanted);
    counter->place = env->place;
    counter->tally.op = query_keep(row, "name", census->arena);
    g_hash_table_add(census->counters, counter);
    ARENA_APPEND(census->arena, census->tallies, items, &counter->tally);
    return counter;
}

static int count_result(struct census *census, struct query *row, struct error *err)
{
    const struct tally_rules *rules = census->rules;
    int64_t id = query_int(row, "id"), case_id = query_int(row, "test_case");
    struct counter wanted = {.tally.first_result = id};
    struct tally *tally = &wanted.tally;
    tally->environment = query_int(row, "environment");
    tally->status = status_from_name(query_text(row, "status"));
    wanted.operation = query_int(row, "operation");
    tally->is_excused = status_is_failure(tally->status) &&
                        (query_int(row, "is_excused") ||
                         (rules->old && g_hash_table_contains(rules->old, GSIZE_TO_POINTER(id))));
    int counts = rules->counts ? rules->counts(rules->context, tally->environment, case_id,
                                               tally->status, err)
                               : 1;
    if (counts <= 0)
        return counts;
    struct counter *counter = find_counter(census, &wanted, err);
    if (!counter)
        return -1;
    counter->tally.count++;
    uint64_t job = hash_mix(counter->place + (uint64_t)case_id);
    census->coverage += tally->status == STATUS_ERROR ? hash_mix(job) : job;
    return 0;
}

int tallies_count(struct source *source, int64_t run, const struct tally_rules *rules,
                  struct arena *arena, struct tallies *tallies, struct error *err)
{
    static const char sql[] =
        "SELECT r.id, test_case, environment, status, operation, job, status <> 'pass'"
        "  AND (known OR r.id IN (SELECT result FROM old_failure)) AS is_excused "
        "FROM result AS r CROSS JOIN test_case AS c ON c.id = test_case WHERE run = ?1";
    *tallies = (struct tallies){0};
    SCOPED(environments_free) struct environments *environments = environments_new(source, arena);
    g_autoptr(GHashTable) counters = g_hash_table_new(counter_hash, counter_equal);
    struct census census = {source, rules, arena, tallies, environments, counters, 0};
    SCOPED(query_close) struct query *rows = QUERY_PAGED(source, "job", sql, INT_CELL(run));
    while (query_next(rows))
        if (count_result(&census, rows, err) < 0)
            return -1;
    tallies->coverage = (int64_t)census.coverage;
    return query_check(rows, err);
}

int tallies_recall(struct source *source, int64_t run, struct arena *arena, struct tallies *tallies,
                   struct error *err)
{
    *tallies = (struct tallies){0};
    SCOPED(query_close)
    struct query *rows =
        QUERY_PAGED(source, "first_result", "SELECT * FROM tally WHERE run = ?1", INT_CELL(run));
    while (query_next(rows)) {
        struct tally tally = {
            .environment = query_int(rows, "environment"),
            .op = query_keep(rows, "op", arena),
            .status = status_from_name(query_text(rows, "status")),
            .is_excused = query_int(rows, "is_excused"),
            .count = query_int(rows, "count"),
            .first_result = query_int(rows, "first_result"),
        };
        ARENA_APPEND(arena, tallies, items, arena_copy(arena, &tally, 1, sizeof tally));
    }
    return query_check(rows, err);
}
