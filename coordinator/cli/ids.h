/* RUN and RESULT as people type them: 12, last, r4711, local:12, local:r4711. An id says which
 * history it is in, so reading one opens the client. */
#pragma once

#include "coordinator/cli/client.h"

/* Both obey --local, say which history is used, and fail unless it holds the id. */
struct client *client_open_run(const struct invocation *call, const char *word, int64_t *run,
                               struct error *err);
struct client *client_open_result(const struct invocation *call, const char *word, int64_t *result,
                                  struct error *err);
/* A run in the history that the client already uses, where `last` is that history's. */
int client_find_run(struct client *client, const struct invocation *call, const char *word,
                    int64_t *run, struct error *err);
/* As client_open_run, for a word such as b3. */
struct client *client_open_bisection(const struct invocation *call, const char *word,
                                     int64_t *bisection, struct error *err);
/* Whether the word is this letter and an id, in either history. */
bool word_is_id(const char *word, char letter);
bool word_is_run(const char *word);

/* Makes `run` what `last` means. */
int last_run_store(const struct client *client, int64_t run, struct error *err);
