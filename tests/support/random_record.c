#include "tests/support/random_record.h"

#include <math.h>

#include "schema/base/field.h"

#define MAX_LIST_ITEMS 2

#define ANY(random, table) (table)[g_rand_int_range(random, 0, G_N_ELEMENTS(table))]

static const char *const TEXTS[] = {"", "gemm", "13.1.0.3", "GPU-0", "na\xc3\xafve \"x\"\n"};
static const char BYTES[] = "a\0\xff\n";
static const int64_t INTEGERS[] = {0, 1, -1, 300, INT32_MAX, INT64_MAX, INT64_MIN};
static const double REALS[] = {0, -0.0, 0.1, 1e308, 5e-324, INFINITY, NAN};

static void fill(const struct type *type, void *value, GRand *random, struct arena *arena);

static void fill_field(const struct field *field, void *record, GRand *random, struct arena *arena)
{
    size_t count = g_rand_int_range(random, 0, MAX_LIST_ITEMS + 1);
    struct span span =
        field->is_list ? field_make_list(field, record, count, arena) : field_span(field, record);
    for (size_t i = 0; i < span.count; i++)
        fill(field->type, span_item(span, field, i), random, arena);
}

static void fill(const struct type *type, void *value, GRand *random, struct arena *arena)
{
    const char *text = ANY(random, TEXTS);
    const struct cell cells[] = {NULL_CELL, INT_CELL(ANY(random, INTEGERS)),
                                 REAL_CELL(ANY(random, REALS)), TEXT_CELL(text)};
    switch (type->kind) {
    case TYPE_BOOL:
        *(bool *)value = g_rand_boolean(random);
        break;
    case TYPE_INT:
        *(int64_t *)value = ANY(random, INTEGERS);
        break;
    case TYPE_REAL:
        *(double *)value = ANY(random, REALS);
        break;
    case TYPE_TEXT:
        *(const char **)value = text;
        break;
    case TYPE_BYTES:
        *(struct bytes *)value = (struct bytes){BYTES, g_rand_int_range(random, 0, sizeof BYTES)};
        break;
    case TYPE_CELL:
        *(struct cell *)value = ANY(random, cells);
        break;
    case TYPE_ENUM:
        *(unsigned *)value = g_rand_int_range(random, 0, (gint32)type->count);
        break;
    case TYPE_RECORD:
        for (size_t f = 0; f < type->count; f++)
            fill_field(&type->fields[f], value, random, arena);
        break;
    }
}

void *random_record(const struct type *type, GRand *random, struct arena *arena)
{
    void *record = arena_alloc(arena, 1, type->size);
    fill(type, record, random, arena);
    return record;
}

const struct type *body_type(enum message_kind kind, enum direction direction)
{
#define AS_BODY_TYPES(kind, request, reply) \
    {[TO_COORDINATOR] = &request##_type, [FROM_COORDINATOR] = &reply##_type},
    static const struct type *const types[MESSAGE_KINDS][2] = {FARM_MESSAGES(AS_BODY_TYPES)};
    return types[kind][direction];
}
