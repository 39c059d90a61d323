#include "coordinator/report/junit.h"

#include <inttypes.h>

#include "coordinator/report/capture.h"
#include "coordinator/report/compare_report.h"

#define MS_PER_S 1000.0

enum ending { ENDING_PASS, ENDING_FAILURE, ENDING_ERROR, ENDING_SKIP, ENDINGS };

struct junit_suite {
    const struct summary *summary;
    const char *id_prefix;
    GHashTable *old_failures;
    GHashTable *setbacks; /* a result's id to its match */
    struct markup *cases;
    int64_t tests, endings[ENDINGS];
};

struct junit_case {
    const char *class, *name;
    enum ending ending;
    const char *type, *message, *text;
};

static void add_case(struct junit_suite *suite, const struct junit_case *test)
{
    static const char *const tags[ENDINGS] = {
        [ENDING_FAILURE] = "failure", [ENDING_ERROR] = "error", [ENDING_SKIP] = "skipped"};
    suite->tests++;
    suite->endings[test->ending]++;
    MARKUP(suite->cases, "<testcase classname=\"%s\" name=\"%s\">", test->class, test->name);
    if (test->ending == ENDING_SKIP)
        MARKUP(suite->cases, "<skipped message=\"%s: %s\"/>", test->type, test->message);
    else if (test->ending != ENDING_PASS)
        MARKUP(suite->cases, "<%s type=\"%s\" message=\"%s\">%s</%s>", tags[test->ending],
               test->type, test->message, test->text, tags[test->ending]);
    MARKUP(suite->cases, "</testcase>\n");
}

static GHashTable *find_setbacks(const struct contrast *baseline)
{
    GHashTable *matches = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; baseline && i < baseline->n_matches; i++) {
        struct match *match = &baseline->matches[i];
        if (match_is_setback(match))
            g_hash_table_insert(matches, (void *)&match->after->id, match);
    }
    return matches;
}

static void add_result(struct junit_suite *suite, struct query *row, struct arena *arena)
{
    const struct target_counts *target = summary_target(suite->summary, query_int(row, "target"));
    if (!target)
        return;
    int64_t id = query_int(row, "id");
    enum status status = status_from_name(query_text(row, "status"));
    struct junit_case test = {
        .class =
            arena_printf(arena, "%s on %s", query_text(row, "op"), target_title(target, arena)),
        .name = query_text(row, "case_key"),
        .ending = ENDING_SKIP,
        .type = status_names[status],
        .message = query_text(row, "reason"),
    };
    const struct match *setback = g_hash_table_lookup(suite->setbacks, &id);
    if (setback) {
        test.ending = ENDING_FAILURE;
        test.type = change_names[setback->change];
        test.message = match_sentence(setback, arena);
    } else if (query_int(row, "known")) {
        test.type = "known failure";
        test.message = query_text(row, "known_reason");
    } else if (g_hash_table_contains(suite->old_failures, GSIZE_TO_POINTER(id))) {
        test.type = "fails in the baseline too";
    } else if (status == STATUS_PASS) {
        test.ending = ENDING_PASS;
    } else if (status != STATUS_UNSUPPORTED) {
        test.ending = status == STATUS_ERROR ? ENDING_ERROR : ENDING_FAILURE;
    }
    if (test.ending == ENDING_FAILURE || test.ending == ENDING_ERROR) {
        g_autofree char *command = summary_repeat_command(suite->summary, target, test.name);
        test.text = arena_printf(arena, "gpufarm explain %sr%" PRId64 "\n%s", suite->id_prefix, id,
                                 command);
    }
    add_case(suite, &test);
}

/* It stands for what no one result shows: jobs that never ran, and what went unchecked. */
static void add_verdict(struct junit_suite *suite, struct arena *arena)
{
    enum exit_status status = summary_exit_status(suite->summary);
    const char *verdict = capture_verdict(suite->summary, suite->id_prefix, arena);
    struct junit_case test = {"gpufarm", "verdict", ENDING_PASS, "verdict", verdict, verdict};
    if (status != EXIT_PASSED)
        test.ending = status == EXIT_FAILED ? ENDING_FAILURE : ENDING_ERROR;
    add_case(suite, &test);
}

static void write_suite(struct markup *out, const struct junit_suite *suite)
{
    const struct summary *summary = suite->summary;
    MARKUP(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
    MARKUP(out,
           "<testsuite name=\"%s\" tests=\"%" PRId64 "\" failures=\"%" PRId64 "\" errors=\"%" PRId64
           "\" skipped=\"%" PRId64 "\" time=\"%.3f\">\n<properties>\n",
           summary->name, suite->tests, suite->endings[ENDING_FAILURE],
           suite->endings[ENDING_ERROR], suite->endings[ENDING_SKIP],
           summary->elapsed_ms / MS_PER_S);
    MARKUP(out, "<property name=\"run\" value=\"%s%" PRId64 "\"/>\n", suite->id_prefix,
           summary->run);
    for (size_t i = 0; i < summary->matrix.n_labels; i++)
        MARKUP(out, "<property name=\"label:%s\" value=\"%s\"/>\n", summary->matrix.labels[i].name,
               summary->matrix.labels[i].value);
    MARKUP(out, "</properties>\n");
    markup_include(out, suite->cases);
    MARKUP(out, "</testsuite>\n</testsuites>\n");
}

int junit_write(struct markup *out, struct source *source, const struct summary *summary,
                const char *id_prefix, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(markup_free) struct markup *cases = markup_new();
    g_autoptr(GHashTable) old = old_failures(summary->baseline);
    g_autoptr(GHashTable) setbacks = find_setbacks(summary->baseline);
    struct junit_suite suite = {.summary = summary,
                                .id_prefix = id_prefix,
                                .old_failures = old,
                                .setbacks = setbacks,
                                .cases = cases};
    add_verdict(&suite, arena);
    SCOPED(query_close)
    struct query *rows = QUERY_PAGED(source, "job",
                                     "SELECT job, id, target, op, case_key, status, reason, known,"
                                     "  known_reason FROM results WHERE run = ?1",
                                     INT_CELL(summary->run));
    while (query_next(rows)) {
        arena_clear(arena);
        add_result(&suite, rows, arena);
    }
    write_suite(out, &suite);
    return query_check(rows, err);
}
