#include "coordinator/web/site.h"

#include <string.h>

#include "coordinator/report/summary.h"
#include "schema/base/text.h"

#define REFRESH_S 5
#define MOST_FILE_PAGES 400

static const char style[] = {
#include "coordinator/web/style.css.inc"
};

static const struct route {
    const char *name;
    renderer *render;
    const char *tab; /* in the navigation bar; a page without one needs an id */
    bool needs_status;
    int file_depth; /* a report's file has it if it is at most this many links from the run */
} routes[PAGE_KINDS] = {
    [PAGE_OVERVIEW] = {"", render_overview, .tab = "Overview", .needs_status = true},
    [PAGE_RUNS] = {"runs", render_runs, .tab = "Runs"},
    [PAGE_BISECTIONS] = {"bisections", render_bisections, .tab = "Bisections"},
    [PAGE_COMPARE] = {"compare", render_compare, .tab = "Compare"},
    [PAGE_FLEET] = {"fleet", render_fleet, .tab = "Fleet", .needs_status = true},
    [PAGE_RUN] = {"run", render_run},
    [PAGE_CAUSES] = {"causes", render_causes, .file_depth = 1},
    [PAGE_RESULT] = {"result", render_result, .file_depth = 1},
    [PAGE_CASE] = {"case", render_case, .file_depth = 2},
    [PAGE_BISECTION] = {"bisection", render_bisection, .file_depth = 2},
};

struct binder {
    struct arena *arena;
    GHashTable *names;
    GQueue unwritten; /* of struct page */
};

int site_find(const char *name, struct page *page, struct error *err)
{
    const char *dash = strchr(name, '-');
    g_autofree char *word = g_strndup(name, strcspn(name, "-"));
    page->id = 0;
    bool id_is_good =
        !dash || g_ascii_string_to_signed(dash + 1, 10, 1, INT64_MAX, &page->id, NULL);
    for (page->kind = 0; id_is_good && page->kind < PAGE_KINDS; page->kind++)
        if (strcmp(routes[page->kind].name, word) == 0 && (dash || routes[page->kind].tab))
            return 0;
    return fail(err, ERR_INPUT, "there is no page /%s", name);
}

bool site_needs_status(enum page_kind kind)
{
    return routes[kind].needs_status;
}

static char *page_name(enum page_kind kind, int64_t id, struct arena *arena)
{
    const char *name = routes[kind].name;
    return id ? arena_printf(arena, "%s-%" PRId64, name, id) : arena_text(arena, name);
}

static void binder_add(struct binder *binder, enum page_kind kind, int64_t id, int depth)
{
    struct page *page = ARENA_NEW(binder->arena, struct page, 1);
    *page = (struct page){.kind = kind, .id = id, .binder = binder, .depth = depth};
    g_hash_table_add(binder->names, page_name(kind, id, binder->arena));
    g_queue_push_tail(&binder->unwritten, page);
}

const char *site_address(struct page *page, enum page_kind kind, int64_t id)
{
    const char *name = page_name(kind, id, page->arena);
    struct binder *binder = page->binder;
    if (!binder)
        return arena_printf(page->arena, "./%s", name);
    if (!g_hash_table_contains(binder->names, name)) {
        if (page->depth >= routes[kind].file_depth ||
            g_hash_table_size(binder->names) >= MOST_FILE_PAGES)
            return NULL;
        binder_add(binder, kind, id, page->depth + 1);
    }
    return arena_printf(page->arena, "#%s", name);
}

/* The policy forbids scripts and outside assets. The style sheet is escaped like any other text, so
 * it has no quotes, ampersands or angle brackets. */
static void open_document(struct markup *out, const char *title, bool is_live)
{
    MARKUP(out,
           "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
           "style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'\">"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
           "<link rel=\"icon\" href=\"data:,\"><title>%s · gpufarm</title>\n<style>%s</style>",
           title, style);
    if (is_live)
        MARKUP(out, "<meta http-equiv=\"refresh\" content=\"%d\">", REFRESH_S);
    MARKUP(out, "</head>\n<body><nav><b>gpufarm</b>");
}

static void write_served(struct markup *out, const struct page *page)
{
    open_document(out, page->title, page->is_live);
    for (enum page_kind kind = 0; kind < PAGE_KINDS; kind++)
        if (routes[kind].tab)
            MARKUP(out, "<a href=\"./%s\" aria-current=\"%s\">%s</a>", routes[kind].name,
                   kind == page->kind ? "page" : "false", routes[kind].tab);
    MARKUP(out, "<span>times in UTC</span></nav>\n<main>");
    markup_include(out, page->out);
    MARKUP(out, "</main></body></html>\n");
}

int site_write_page(struct markup *out, struct page *page, struct error *err)
{
    SCOPED(markup_free) struct markup *body = markup_new();
    page->out = body;
    int rc = routes[page->kind].render(page, err);
    if (rc == 0)
        write_served(out, page);
    page->out = NULL;
    return rc;
}

void site_write_error(struct markup *out, const struct error *problem)
{
    SCOPED(markup_free) struct markup *body = markup_new();
    struct page page = {.kind = PAGE_KINDS, .out = body, .title = "Nothing to show"};
    MARKUP(body, "<h1>%s</h1><p>%s</p>", page.title, problem->text);
    write_served(out, &page);
}

int site_write_report(struct markup *out, struct source *source, const struct summary *summary,
                      const char *id_prefix, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    struct binder binder = {arena, names, G_QUEUE_INIT};
    int64_t run = summary->run;
    binder_add(&binder, PAGE_RUN, run, 0);
    open_document(out, arena_printf(arena, "Run %" PRId64, run), false);
    MARKUP(out,
           "<a href=\"#%s\">Run %" PRId64 "</a><span>gpufarm " GPUFARM_VERSION
           ", times in UTC</span></nav>\n<main>",
           page_name(PAGE_RUN, run, arena), run);
    int rc = 0;
    for (struct page *page; rc == 0 && (page = g_queue_pop_head(&binder.unwritten));) {
        SCOPED(arena_free) struct arena *page_arena = arena_new();
        page->source = source;
        page->arena = page_arena;
        page->out = out;
        page->summary = summary;
        page->id_prefix = id_prefix;
        MARKUP(out, "<article id=\"%s\">", page_name(page->kind, page->id, page_arena));
        rc = routes[page->kind].render(page, err);
        MARKUP(out, "</article>\n");
    }
    g_queue_clear(&binder.unwritten);
    MARKUP(out, "</main></body></html>\n");
    return rc;
}
