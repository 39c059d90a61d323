/* What results share is stored once. Each function returns an id, and adds the row if it is new. */
#pragma once

#include "coordinator/store/db.h"
#include "schema/case/case.h"
#include "schema/wire/farm.h"

/* NULL for an empty text. */
struct cell intern_phrase(struct store *store, const char *text);
int64_t intern_environment(struct store *store, const char *host,
                           const struct environment *environment);

/* For the cases of one report, which nearly always have one operation. */
struct case_interner;

struct case_interner *case_interner_new(struct store *store);
void case_interner_free(struct case_interner *interner);
DEFINE_SCOPED(struct case_interner, case_interner_free)
int64_t intern_case(struct case_interner *interner, const struct test_case *test);
