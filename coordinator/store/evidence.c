/* store_recall: which results a bisection may count for one stack.
 *
 * Only a run shows what environment a stack gives today, so an old result counts when it matches
 * one of the bisection's own. A name must match in every library's hash, since its files can be
 * replaced. A release always means the same files, so there the device, the driver, the variables
 * and the oracle are enough, and nothing has to be downloaded to find out. */
#include "coordinator/store/bisections.h"
#include "coordinator/store/db.h"
#include "schema/base/text.h"

#define MOST_REUSED 100 /* results for one stack */

struct recollection {
    struct store *store;
    const struct bisection *bisection;
    const char *stack;
    struct arena *arena;
    struct evidence evidence;
    int64_t results[STATUSES]; /* the first of each status */
};

/* For a probe `p`: the target that it is for, and not the yardstick beside it. */
#define PROBED "target = (SELECT min(id) FROM target WHERE run = p.run)"
#define SAMPLE_COLUMNS "r.id, r.status, r.score, r.digest"

static size_t add_samples(struct recollection *memory, struct rows *rows)
{
    size_t count = 0;
    for (; db_next(rows); count++) {
        int status = text_find(db_text(rows, 1), status_names, STATUSES);
        struct sample sample = {(enum status)MAX(status, 0), db_real(rows, 2), NULL};
        if (*db_text(rows, 3))
            sample.digest = arena_text(memory->arena, db_text(rows, 3));
        ARENA_APPEND(memory->arena, &memory->evidence.point, samples, sample);
        if (!memory->results[sample.status])
            memory->results[sample.status] = db_int(rows, 0);
    }
    return count;
}

static void add_own(struct recollection *memory, const struct seat *seat)
{
    SCOPED(db_done)
    struct rows *rows =
        db_select(memory->store,
                  "SELECT " SAMPLE_COLUMNS " FROM probe AS p JOIN results AS r ON r.run = p.run "
                  "WHERE p.bisection = ? AND p.stack = ? AND p.host = ? AND p.device = ? "
                  "AND r.status <> 'error' AND r." PROBED " ORDER BY r.id",
                  ARGS(INT_CELL(memory->bisection->id), TEXT_CELL(memory->stack),
                       TEXT_CELL(seat->host), TEXT_CELL(seat->uuid)));
    add_samples(memory, rows);
}

/* A limit on time decides between a pass and a timeout, so it must match wherever it may have. */
static void add_history(struct recollection *memory, int64_t like, bool same_files)
{
    const struct bisect_request *request = &memory->bisection->request;
    if (request->fresh)
        return;
    SCOPED(db_done)
    struct rows *rows = db_select(
        memory->store,
        "SELECT " SAMPLE_COLUMNS
        " FROM results AS own JOIN results AS r ON r.case_id = own.case_id "
        "WHERE own.id = ?1 AND r.stack = ?2 AND r.status <> 'error' AND r.mode = own.mode "
        "AND r.code_hash IS own.code_hash AND r.limit_override IS own.limit_override "
        "AND (r.environment = own.environment OR NOT ?3) "
        "AND (r.host, r.device_uuid, r.driver, r.libcuda, r.env, r.oracle) IS "
        "(own.host, own.device_uuid, own.driver, own.libcuda, own.env, own.oracle) "
        "AND r.run NOT IN (SELECT run FROM probe WHERE bisection = ?4) "
        "AND ((?5 = 0 AND r.status <> 'timeout') "
        "OR ?5 = (SELECT json_extract(matrix, '$.timeout_ms') FROM run WHERE id = r.run)) "
        "ORDER BY r.id = ?6 DESC, r.id DESC LIMIT ?7",
        ARGS(INT_CELL(like), TEXT_CELL(memory->stack), INT_CELL(same_files),
             INT_CELL(memory->bisection->id), INT_CELL(request->matrix.timeout_ms),
             INT_CELL(request->origin), INT_CELL(MOST_REUSED)));
    memory->evidence.point.n_reused = add_samples(memory, rows);
}

static void add_history_of_release(struct recollection *memory, const struct seat *seat)
{
    g_autofree char *base = g_strndup(memory->stack, strcspn(memory->stack, "+"));
    if (!spec_has_releases(base))
        return;
    int64_t like = db_select_int(
        memory->store,
        "SELECT r.id FROM probe AS p JOIN result AS r ON r.run = p.run WHERE p.bisection = ? "
        "AND p.host = ? AND p.device = ? AND r.status <> 'error' ORDER BY p.run LIMIT 1",
        ARGS(INT_CELL(memory->bisection->id), TEXT_CELL(seat->host), TEXT_CELL(seat->uuid)));
    add_history(memory, like, false);
    memory->evidence.point.secondhand = true;
}

struct last_probe {
    bool exists, is_scout;
    struct seat seat;
    int64_t result;      /* one that checked something; or 0 */
    const char *trouble; /* why there is none */
};

/* The latest on the seat itself; failing that, on a twin. */
static struct last_probe find_last_probe(const struct recollection *memory, const struct seat *seat)
{
    SCOPED(db_done)
    struct rows *row = db_select(
        memory->store,
        "SELECT is_scout, host, device, driver, "
        "(SELECT max(id) FROM result WHERE run = p.run AND " PROBED " AND status <> 'error'), "
        "coalesce((SELECT reason FROM result WHERE run = p.run AND " PROBED "), "
        "(SELECT blocked FROM target WHERE run = p.run)) "
        "FROM probe AS p WHERE bisection = ? AND stack = ? "
        "AND (is_scout OR (host = ? AND device = ?)) ORDER BY is_scout, run DESC LIMIT 1",
        ARGS(INT_CELL(memory->bisection->id), TEXT_CELL(memory->stack), TEXT_CELL(seat->host),
             TEXT_CELL(seat->uuid)));
    if (!db_next(row))
        return (struct last_probe){0};
    struct arena *arena = memory->arena;
    return (struct last_probe){
        .exists = true,
        .is_scout = db_int(row, 0),
        .seat = {arena_text(arena, db_text(row, 1)), arena_text(arena, db_text(row, 2)),
                 arena_text(arena, db_text(row, 3))},
        .result = db_int(row, 4),
        .trouble = arena_text(arena, db_text(row, 5)),
    };
}

static void add_example(struct recollection *memory)
{
    struct evidence *evidence = &memory->evidence;
    evidence->result = memory->results[point_status(&evidence->point)];
    struct environment *environment = ARENA_NEW(memory->arena, struct environment, 1);
    evidence->environment = environment;
    SCOPED(db_done)
    struct rows *row = db_select(memory->store,
                                 "SELECT r.reason, e.description FROM result AS r "
                                 "JOIN environment AS e ON e.id = r.environment WHERE r.id = ?",
                                 ARGS(INT_CELL(evidence->result)));
    if (!db_next(row))
        return;
    evidence->reason = arena_text(memory->arena, db_text(row, 0));
    struct error damage;
    if (record_from_json(&environment_type, db_text(row, 1), memory->arena, environment, &damage) <
        0)
        *environment = (struct environment){0};
}

static struct ratio recall_pace(const struct recollection *memory)
{
    const struct evidence *evidence = &memory->evidence;
    struct arena *arena = memory->arena;
    if (g_strcmp0(memory->stack, store_yardstick(memory->store, memory->bisection->id, arena)) == 0)
        return (struct ratio){.value = 1, .low = 1, .high = 1, .speed = SPEED_SAME};
    SCOPED(db_done)
    struct rows *row =
        db_select(memory->store,
                  "SELECT other.record, own.record FROM timings AS own "
                  "JOIN timings AS other ON other.run = own.run AND other.turns = own.turns "
                  "WHERE own.result = ?1 AND other.result <> ?1 AND NOT own.disturbed",
                  ARGS(INT_CELL(evidence->result)));
    struct timing yardstick, own;
    struct error damage;
    if (!db_next(row) ||
        record_from_json(&timing_type, db_text(row, 0), arena, &yardstick, &damage) < 0 ||
        record_from_json(&timing_type, db_text(row, 1), arena, &own, &damage) < 0)
        return UNKNOWN_RATIO;
    int64_t other_releases = (int64_t)memory->bisection->plan.n_candidates - 1;
    return ratio_paired(
        &yardstick, &own,
        (struct ratio_rules){evidence->environment->device.backend, other_releases});
}

struct evidence store_recall(void *store, const struct bisection *bisection, const char *stack,
                             const struct seat *seat, struct arena *arena)
{
    struct recollection memory = {
        .store = store, .bisection = bisection, .stack = stack, .arena = arena};
    struct evidence *evidence = &memory.evidence;
    struct last_probe last = find_last_probe(&memory, seat);
    evidence->was_probed = last.exists;
    if (last.result) {
        add_own(&memory, &last.seat);
        add_history(&memory, last.result, true);
        evidence->point.secondhand = last.is_scout;
        if (last.is_scout)
            evidence->scout = last.seat;
    } else if (last.exists && !last.is_scout) {
        evidence->point.obstacle = OBSTACLE_ERROR;
        evidence->reason = last.trouble;
    } else {
        add_history_of_release(&memory, seat);
    }
    if (!point_is_tested(&evidence->point))
        return *evidence;
    add_example(&memory);
    if (bisection->request.rules.by == MEASURE_TIME)
        evidence->point.pace = recall_pace(&memory);
    return *evidence;
}
