/* Records, messages and tokens. */
#include "tests/support/check.h"

#include "schema/base/field.h"
#include "schema/wire/codec.h"
#include "schema/wire/credential.h"
#include "schema/wire/message.h"
#include "schema/wire/packed.h"
#include "tests/support/random_record.h"

static size_t alignment_of(const struct type *type)
{
    if (type->kind != TYPE_RECORD)
        return MIN(type->size, sizeof(int64_t));
    size_t alignment = 1;
    for (size_t f = 0; f < type->count; f++) {
        size_t own = type->fields[f].is_list ? sizeof(void *) : alignment_of(type->fields[f].type);
        alignment = MAX(alignment, own);
    }
    return alignment;
}

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* A member that its table lacks would be dropped on the way, without a word. */
static void assert_table_covers_struct(const struct type *type)
{
    size_t end = 0;
    for (size_t f = 0; type->kind == TYPE_RECORD && f < type->count; f++) {
        const struct field *field = &type->fields[f];
        size_t alignment = field->is_list ? sizeof(void *) : alignment_of(field->type);
        check_that(field->offset == round_up(end, alignment),
                   "the table of %s lacks the member before %s, or is out of order\n", type->name,
                   field->name);
        end = field->offset + (field->is_list ? sizeof(struct span) : field->type->size);
        assert_table_covers_struct(field->type);
    }
    if (type->kind == TYPE_RECORD)
        check_that(round_up(end, alignment_of(type)) == type->size,
                   "the table of %s lacks its last member\n", type->name);
}

static void every_table_covers_its_struct(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < MESSAGE_KINDS; kind++) {
        assert_table_covers_struct(body_type(kind, TO_COORDINATOR));
        assert_table_covers_struct(body_type(kind, FROM_COORDINATOR));
    }
}

static void assert_round_trip(enum message_kind kind, enum direction direction, GRand *random)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    const struct type *type = body_type(kind, direction);
    void *body = random_record(type, random, arena);
    g_autoptr(GByteArray) frame = g_byte_array_new();
    message_encode(&(struct message){kind, 7, record_copy(type, body, arena)}, direction, frame);

    struct message read;
    struct error err;
    struct bytes bytes = {frame->data, frame->len};
    assert_succeeds(message_decode(bytes, direction, arena, &read, &err), err);
    assert_int_equal(read.kind, kind);
    assert_int_equal(read.id, 7);
    assert_true(record_equal(type, body, read.body));

    bytes.size = g_rand_int(random) % frame->len;
    assert_fails_with(message_decode(bytes, direction, arena, &read, &err), err, "malformed");
}

static void every_message_arrives_whole_or_not_at_all(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 20 * MESSAGE_KINDS; trial++) {
        assert_round_trip((enum message_kind)(trial % MESSAGE_KINDS), TO_COORDINATOR, random);
        assert_round_trip((enum message_kind)(trial % MESSAGE_KINDS), FROM_COORDINATOR, random);
    }
}

static void another_protocol_version_is_refused_by_name(void **state)
{
    (void)state;
    SCOPED(arena_free) struct arena *arena = arena_new();
    static const uint8_t frame[] = {0x93, 99, MSG_PING, 5, 0x90};
    struct message read;
    struct error err;
    assert_fails_with(
        message_decode((struct bytes){frame, sizeof frame}, TO_COORDINATOR, arena, &read, &err),
        err, "its peer version 99");
    assert_int_equal(err.kind, ERR_REFUSED);
    assert_int_equal(read.id, 5);
}

static void a_token_survives_pasting_but_not_damage(void **state)
{
    (void)state;
    SCOPED(arena_free) struct arena *arena = arena_new();
    static const char key[] = "0123456789abcdefghijklmnopqrstuvwxyz.-:+";
    static const char *const names[] = {"a", "ab", "abc"}; /* each length of Base64's last group */
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct credential made = {"lab:7700", key, key, ROLE_READER, names[i], true};
        g_autofree char *token = credential_to_token(&made);
        g_autofree char *pasted = g_strconcat("\xef\xbb\xbf ", token, "\r\n", NULL);
        struct credential read;
        struct error err;
        assert_succeeds(credential_from_token(pasted, arena, &read, &err), err);
        assert_string_equal(read.name, names[i]);
        assert_string_equal(read.secret_key, key);
        assert_true(read.reusable);
        pasted[strlen(pasted) / 2] ^= 1;
        assert_fails_with(credential_from_token(pasted, arena, &read, &err), err, "damaged");
        token[strlen(token) - 8] = '\0';
        assert_fails_with(credential_from_token(token, arena, &read, &err), err, "cut short");
    }
}

static void a_count_that_the_bytes_cannot_hold_is_refused_unread(void **state)
{
    (void)state;
    static const uint8_t huge[] = {0xdd, 0xff, 0xff, 0xff, 0xff}, map[] = {0xdf, 0x7f, 0, 0, 0};
    static const uint8_t nested[] = {0x92, 0xdc, 0, 2, 1, 0xa1, 'x', 0xc3};
    assert_false(packed_is_whole((struct bytes){huge, sizeof huge}));
    assert_false(packed_is_whole((struct bytes){map, sizeof map}));
    for (size_t size = 0; size <= sizeof nested; size++)
        assert_int_equal(packed_is_whole((struct bytes){nested, size}), size == sizeof nested);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_covers_its_struct),
        cmocka_unit_test(every_message_arrives_whole_or_not_at_all),
        cmocka_unit_test(another_protocol_version_is_refused_by_name),
        cmocka_unit_test(a_count_that_the_bytes_cannot_hold_is_refused_unread),
        cmocka_unit_test(a_token_survives_pasting_but_not_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
