/* The pages' addresses, and the documents around them. An address is one word, such as run-12, so
 * that it serves as a relative URL behind any proxy, and as a fragment in a report's file. */
#pragma once

#include "coordinator/web/page.h"

/* Sets the page's kind and id. An unknown name is an ERR_INPUT. */
int site_find(const char *name, struct page *page, struct error *err);
bool site_needs_status(enum page_kind kind);
/* For a link on `page`; NULL if the other page is not in its file. */
const char *site_address(struct page *page, enum page_kind kind, int64_t id);

/* These append a whole HTML document to `out`. */
int site_write_page(struct markup *out, struct page *page, struct error *err);
void site_write_error(struct markup *out, const struct error *problem);
/* A run's page with those that explain its failures. */
int site_write_report(struct markup *out, struct source *source, const struct summary *summary,
                      const char *id_prefix, struct error *err);
