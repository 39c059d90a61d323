#include "coordinator/import/call_log.h"

#include <errno.h>
#include <string.h>

#define LINE_BYTES 16384 /* far more than either library writes; a longer line is read in parts */

struct reader {
    call_visitor *visit;
    void *context;
    char *function; /* of the cuBLAS call whose lines are being read; or NULL */
    GHashTable *fields;
    bool is_mixed; /* an argument has come twice */
};

static GHashTable *fields_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* What follows the first `mark` in `text`, or NULL. */
static char *after(char *text, const char *mark)
{
    char *found = text ? strstr(text, mark) : NULL;
    return found ? found + strlen(mark) : NULL;
}

static void end_call(struct reader *reader)
{
    /* The line about the process comes after the last argument. */
    bool is_whole = !reader->is_mixed && g_hash_table_contains(reader->fields, "mathmode");
    if (!is_whole)
        g_hash_table_remove_all(reader->fields);
    if (reader->function)
        reader->visit(&(struct logged_call){false, reader->function, reader->fields},
                      reader->context);
    reader->is_mixed = false;
    g_clear_pointer(&reader->function, g_free);
    g_hash_table_remove_all(reader->fields);
}

/* I! cuBLAS (v13.1) function cublasStatus_t cublasSgemm_v2(cublasHandle_t, ...) called: */
static void begin_call(struct reader *reader, char *signature)
{
    end_call(reader);
    signature[strcspn(signature, "(")] = '\0';
    const char *blank = strrchr(signature, ' ');
    reader->function = g_strdup(blank ? blank + 1 : signature);
}

/* i!  transa: type=cublasOperation_t; val=CUBLAS_OP_T(1)
 * i!Process=7; Thread=8; GPU=0; ...; MathMode=CUBLAS_DEFAULT_MATH */
static void read_argument(struct reader *reader, char *text)
{
    char *mode = after(text, "MathMode="), *value = after(text, "; val=");
    if (mode) {
        g_hash_table_insert(reader->fields, g_strdup("mathmode"), g_strdup(mode));
        end_call(reader);
    } else if (value) {
        text[strcspn(text, ":")] = '\0';
        reader->is_mixed |=
            !g_hash_table_insert(reader->fields, g_ascii_strdown(g_strstrip(text), -1),
                                 g_strndup(value, strcspn(value, "(")));
    }
}

/* cublasLtMatmul] A=0X7F00 Adesc=[type=R_16F rows=32 cols=16 ld=32] ... beta=0 */
static void read_trace(struct reader *reader, char *text)
{
    const char *function = strsep(&text, "]");
    g_autoptr(GHashTable) fields = fields_new();
    const char *group = NULL;
    for (char *word; (word = strsep(&text, " "));) {
        char *inner = after(word, "=[");
        if (inner) {
            group = strsep(&word, "=");
            word = inner;
        }
        bool ends_group = g_str_has_suffix(word, "]");
        const char *name = strsep(&word, "=");
        g_autofree char *key = group ? g_strjoin(".", group, name, NULL) : g_strdup(name);
        if (word)
            g_hash_table_insert(fields, g_ascii_strdown(key, -1),
                                g_strndup(word, strcspn(word, "]")));
        group = ends_group ? NULL : group;
    }
    reader->visit(&(struct logged_call){true, function, fields}, reader->context);
}

/* A launcher may have put something before each line. */
static void read_line(struct reader *reader, char *line)
{
    char *trace = after(after(line, "[cublasLt]"), "[Trace][");
    char *signature = after(after(line, "I! cuBLAS "), " function ");
    char *argument = after(line, "i!");
    if (trace)
        read_trace(reader, trace);
    else if (signature)
        begin_call(reader, signature);
    else if (argument && reader->function)
        read_argument(reader, argument);
}

int call_log_read(FILE *log, call_visitor *visit, void *context, struct error *err)
{
    g_autoptr(GHashTable) fields = fields_new();
    g_autofree char *line = g_malloc(LINE_BYTES);
    struct reader reader = {visit, context, .fields = fields};
    while (fgets(line, LINE_BYTES, log))
        for (char *rest = line; rest;) /* a progress bar ends its lines with a return alone */
            read_line(&reader, g_strchomp(strsep(&rest, "\r")));
    int cause = ferror(log) ? errno : 0;
    end_call(&reader);
    return cause ? fail(err, ERR_INPUT, "%s", g_strerror(cause)) : 0;
}
