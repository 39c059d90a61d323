/* Reading the calls out of what cuBLAS (CUBLAS_LOGINFO_DBG) and cuBLASLt (CUBLASLT_LOG_LEVEL) log.
 * The two may share a file with each other, and with a program's own output. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "schema/base/error.h"

struct logged_call {
    bool is_lt;
    const char *function;
    /* Texts by name, in lower case: "lda", "mathmode"; and for what is in brackets, "adesc.rows".
     * An entry that is cut short, or mixed with another, has none.
     */
    GHashTable *fields;
};

typedef void call_visitor(const struct logged_call *call, void *context);

/* Reads line by line, so a log may be of any size. */
int call_log_read(FILE *log, call_visitor *visit, void *context, struct error *err);
