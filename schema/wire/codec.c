#include "schema/wire/codec.h"

#include <msgpack.h>
#include <string.h>

#include "schema/base/field.h"
#include "schema/wire/packed.h"

static int append(void *out, const char *data, size_t size)
{
    g_byte_array_append(out, (const guint8 *)data, (guint)size);
    return 0;
}

static void pack(msgpack_packer *packer, const struct type *type, const void *value);

static const struct type *type_of_cell(enum cell_kind kind)
{
    return kind == CELL_INT ? &int_type : kind == CELL_REAL ? &real_type : &text_type;
}

static void pack_record(msgpack_packer *packer, const struct type *type, const void *record)
{
    msgpack_pack_array(packer, type->count);
    for (size_t f = 0; f < type->count; f++) {
        const struct field *field = &type->fields[f];
        struct span span = field_span(field, record);
        if (field->is_list)
            msgpack_pack_array(packer, span.count);
        for (size_t i = 0; i < span.count; i++)
            pack(packer, field->type, span_item(span, field, i));
    }
}

static void pack(msgpack_packer *packer, const struct type *type, const void *value)
{
    const struct bytes *bytes = value;
    const struct cell *cell = value;
    switch (type->kind) {
    case TYPE_BOOL:
        (*(const bool *)value ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case TYPE_INT:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case TYPE_ENUM:
        msgpack_pack_unsigned_int(packer, *(const unsigned *)value);
        break;
    case TYPE_REAL:
        msgpack_pack_double(packer, *(const double *)value);
        break;
    case TYPE_TEXT:
        msgpack_pack_str_with_body(packer, text_at(value), strlen(text_at(value)));
        break;
    case TYPE_BYTES:
        msgpack_pack_bin_with_body(packer, bytes->size ? bytes->data : "", bytes->size);
        break;
    case TYPE_CELL:
        if (cell->kind == CELL_NULL)
            msgpack_pack_nil(packer);
        else
            pack(packer, type_of_cell(cell->kind), &cell->integer);
        break;
    case TYPE_RECORD:
        pack_record(packer, type, value);
        break;
    }
}

void codec_encode(const struct type *type, const void *value, GByteArray *out)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, append);
    pack(&packer, type, value);
}

static bool is_int(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
           (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= INT64_MAX);
}

static enum cell_kind cell_kind_of(const msgpack_object *object)
{
    if (object->type == MSGPACK_OBJECT_NIL)
        return CELL_NULL;
    return is_int(object)                           ? CELL_INT
           : object->type == MSGPACK_OBJECT_FLOAT64 ? CELL_REAL
                                                    : CELL_TEXT;
}

static bool has_form(const struct type *type, const msgpack_object *object)
{
    switch (type->kind) {
    case TYPE_BOOL:
        return object->type == MSGPACK_OBJECT_BOOLEAN;
    case TYPE_INT:
        return is_int(object);
    case TYPE_ENUM:
        return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 < type->count;
    case TYPE_REAL:
        return object->type == MSGPACK_OBJECT_FLOAT64;
    case TYPE_TEXT:
        return object->type == MSGPACK_OBJECT_STR &&
               (!object->via.str.size || !memchr(object->via.str.ptr, 0, object->via.str.size));
    case TYPE_BYTES:
        return object->type == MSGPACK_OBJECT_BIN;
    case TYPE_CELL:
        return true;
    case TYPE_RECORD:
        return object->type == MSGPACK_OBJECT_ARRAY && object->via.array.size == type->count;
    }
    return false;
}

static int unpack(const struct type *type, const msgpack_object *object, struct arena *arena,
                  void *value, struct error *err);

static int unpack_field(const struct field *field, const msgpack_object *object,
                        struct arena *arena, void *record, struct error *err)
{
    if (!field->is_list)
        return unpack(field->type, object, arena, field_span(field, record).items, err);
    if (object->type != MSGPACK_OBJECT_ARRAY)
        return fail(err, ERR_INPUT, "expected a list");
    /* Before allocating, so that a list of one-byte items cannot claim a record's room for each. */
    const msgpack_object_array *array = &object->via.array;
    for (size_t i = 0; i < array->size; i++)
        if (!has_form(field->type, &array->ptr[i]))
            return fail(err, ERR_INPUT, "expected a list of %s", field->type->name);
    struct span span = field_make_list(field, record, array->size, arena);
    for (size_t i = 0; i < span.count; i++)
        if (unpack(field->type, &array->ptr[i], arena, span_item(span, field, i), err) < 0)
            return -1;
    return 0;
}

static int unpack(const struct type *type, const msgpack_object *object, struct arena *arena,
                  void *value, struct error *err)
{
    if (!has_form(type, object))
        return fail(err, ERR_INPUT, "expected a valid %s", type->name);
    const msgpack_object_union *via = &object->via;
    struct cell *cell = value;
    switch (type->kind) {
    case TYPE_BOOL:
        *(bool *)value = via->boolean;
        break;
    case TYPE_INT:
        *(int64_t *)value = via->i64;
        break;
    case TYPE_ENUM:
        *(unsigned *)value = (unsigned)via->u64;
        break;
    case TYPE_REAL:
        *(double *)value = via->f64;
        break;
    case TYPE_TEXT:
        *(const char **)value =
            via->str.size ? arena_textn(arena, via->str.ptr, via->str.size) : "";
        break;
    case TYPE_BYTES:
        *(struct bytes *)value =
            (struct bytes){arena_copy(arena, via->bin.ptr, via->bin.size, 1), via->bin.size};
        break;
    case TYPE_CELL:
        *cell = (struct cell){.kind = cell_kind_of(object)};
        if (cell->kind != CELL_NULL)
            return unpack(type_of_cell(cell->kind), object, arena, &cell->integer, err);
        break;
    case TYPE_RECORD:
        for (size_t f = 0; f < type->count; f++)
            if (unpack_field(&type->fields[f], &via->array.ptr[f], arena, value, err) < 0)
                return error_prefix(err, "%s", type->fields[f].name);
        break;
    }
    return 0;
}

int codec_decode_next(const struct type *type, struct bytes *encoded, struct arena *arena,
                      void *value, struct error *err)
{
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t used = 0;
    int rc = packed_is_whole(*encoded) &&
                     msgpack_unpack_next(&unpacked, encoded->data, encoded->size, &used) ==
                         MSGPACK_UNPACK_SUCCESS
                 ? unpack(type, &unpacked.data, arena, value, err)
                 : fail(err, ERR_INPUT, "cut short, or not MessagePack");
    msgpack_unpacked_destroy(&unpacked);
    if (rc < 0)
        return error_prefix(err, "malformed %s", type->name);
    *encoded = (struct bytes){(const char *)encoded->data + used, encoded->size - used};
    return 0;
}

int codec_decode(const struct type *type, struct bytes encoded, struct arena *arena, void *value,
                 struct error *err)
{
    if (codec_decode_next(type, &encoded, arena, value, err) < 0)
        return -1;
    if (encoded.size)
        return fail(err, ERR_INPUT, "malformed %s: %zu bytes follow it", type->name, encoded.size);
    return 0;
}
