/* What peers send and what the daemons store: messages, tokens and records as JSON. */
#include <string.h>

#include "schema/wire/credential.h"
#include "schema/wire/message.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/random_record.h"

#define SEEDS_PER_TYPE 4

static void add_messages(struct corpus *corpus)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    for (int i = 0; i < MESSAGE_KINDS * SEEDS_PER_TYPE; i++) {
        enum message_kind kind = i / SEEDS_PER_TYPE;
        enum direction direction = i % 2 ? FROM_COORDINATOR : TO_COORDINATOR;
        struct message message = {kind, i,
                                  random_record(body_type(kind, direction), corpus->random, arena)};
        g_autoptr(GByteArray) frame = g_byte_array_new();
        message_encode(&message, direction, frame);
        corpus_add(corpus, frame->data, frame->len);
    }
}

static int check_direction(struct bytes input, enum direction direction, struct arena *arena,
                           struct error *err)
{
    struct message first;
    struct message second;
    if (message_decode(input, direction, arena, &first, err) < 0)
        return -1;
    g_autoptr(GByteArray) frame = g_byte_array_new();
    message_encode(&first, direction, frame);
    struct bytes encoded = {frame->data, frame->len};
    g_assert_cmpint(message_decode(encoded, direction, arena, &second, err), ==, 0);
    g_assert_true(first.kind == second.kind && first.id == second.id);
    g_assert_true(record_equal(body_type(first.kind, direction), first.body, second.body));
    return 0;
}

static int check_message(struct bytes input, struct arena *arena, struct error *err)
{
    int request = check_direction(input, TO_COORDINATOR, arena, err);
    int reply = check_direction(input, FROM_COORDINATOR, arena, err);
    return MAX(request, reply);
}

const struct fuzz_target fuzz_message = {
    .name = "message", .add_seeds = add_messages, .check = check_message};

static void add_stored_json(struct corpus *corpus)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    for (int i = 0; i < SEEDS_PER_TYPE; i++) {
        g_autofree char *json = record_to_json(
            &results_request_type, random_record(&results_request_type, corpus->random, arena));
        corpus_add_text(corpus, json);
    }
}

static int check_stored_json(struct bytes input, struct arena *arena, struct error *err)
{
    const struct type *type = &results_request_type;
    struct results_request first;
    struct results_request second;
    if (record_from_json(type, input.data, arena, &first, err) < 0)
        return -1;
    g_autofree char *json = record_to_json(type, &first);
    g_assert_cmpint(record_from_json(type, json, arena, &second, err), ==, 0);
    g_assert_true(record_equal(type, &first, &second));
    return 0;
}

const struct fuzz_target fuzz_stored_json = {
    .name = "stored_json", .add_seeds = add_stored_json, .check = check_stored_json};

static void add_tokens(struct corpus *corpus)
{
    const char *key = "0000011111222223333344444555556666677777";
    for (enum role role = 0; role < ROLES; role++) {
        struct credential credential = {"127.0.0.1:7411", key, key, role, "a1", role == ROLE_USER};
        g_autofree char *token = credential_to_token(&credential);
        corpus_add_text(corpus, token);
    }
}

static int check_token(struct bytes input, struct arena *arena, struct error *err)
{
    struct credential first;
    struct credential second;
    if (credential_from_token(input.data, arena, &first, err) < 0)
        return -1;
    g_assert_cmpuint(strlen(first.server_key), ==, CURVE_KEY_SIZE - 1);
    g_assert_cmpuint(strlen(first.secret_key), ==, CURVE_KEY_SIZE - 1);
    g_autofree char *token = credential_to_token(&first);
    g_assert_cmpint(credential_from_token(token, arena, &second, err), ==, 0);
    g_autofree char *again = credential_to_token(&second);
    g_assert_cmpstr(token, ==, again);
    return 0;
}

const struct fuzz_target fuzz_token = {
    .name = "token", .add_seeds = add_tokens, .check = check_token};
