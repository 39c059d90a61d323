/* Seeded fuzzing of our parsers: a target gives good inputs, and checks damaged forms of them. */
#pragma once

#include "schema/base/record.h"

/* Good inputs, as GBytes. They are also where a mutation finds words to put in. */
struct corpus {
    GPtrArray *inputs;
    GRand *random;
};

struct fuzz_target {
    const char *name;
    void (*add_seeds)(struct corpus *corpus);
    /* Parses `input`, which a 0 follows, and returns as the parser does. It asserts whatever must
     * hold of an accepted input, such as that it reads the same when it is written out again. */
    int (*check)(struct bytes input, struct arena *arena, struct error *err);
    int cost; /* of an input, in those of a plain parser; it gets so many times fewer. 0 is 1. */
};

/* clang-format off */
#define FUZZ_TARGETS(X) \
    X(message) X(stored_json) X(token) \
    X(yaml) X(words) X(case_key) X(known) \
    X(npy) X(market) X(array_blob) X(call_log) \
    X(bundle) X(audit_log) X(export) \
    X(spec) X(selector) X(version) X(number) X(hours) X(address) X(side)
/* clang-format on */

#define AS_FUZZ_DECLARATION(name) extern const struct fuzz_target fuzz_##name;
FUZZ_TARGETS(AS_FUZZ_DECLARATION)

void corpus_add(struct corpus *corpus, const void *data, size_t size);
void corpus_add_text(struct corpus *corpus, const char *text);
void corpus_add_texts(struct corpus *corpus, const char *const *texts, size_t count);

/* Sets `input` to one of the corpus's inputs, with a few random changes. */
void corpus_mutate(const struct corpus *corpus, GString *input);

/* In a folder that lasts as long as the process. */
const char *fuzz_scratch_path(const char *name, struct arena *arena);
const char *fuzz_scratch_file(const char *name, struct bytes contents, struct arena *arena);
