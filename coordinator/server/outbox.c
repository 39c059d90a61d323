#include "coordinator/server/coordinator.h"

struct letter {
    struct caller caller;
    GByteArray *frame;
};

static void letter_free(void *item)
{
    struct letter *letter = item;
    g_byte_array_unref(letter->frame);
    g_free(letter);
}

GPtrArray *outbox_new(void)
{
    return g_ptr_array_new_with_free_func(letter_free);
}

static void write_failure(struct letter *letter, const struct error *err)
{
    struct message message = {MSG_FAILURE, letter->caller.id,
                              &(struct failure){err->kind, err->text}};
    message_encode(&message, FROM_COORDINATOR, g_byte_array_set_size(letter->frame, 0));
}

static struct letter *add_letter(struct coordinator *coordinator, const struct caller *caller)
{
    struct letter *letter = g_new(struct letter, 1);
    *letter = (struct letter){*caller, g_byte_array_new()};
    g_ptr_array_add(coordinator->outbox, letter);
    return letter;
}

int reply(struct coordinator *coordinator, const struct caller *caller, const void *body)
{
    struct letter *letter = add_letter(coordinator, caller);
    message_encode(&(struct message){caller->kind, caller->id, body}, FROM_COORDINATOR,
                   letter->frame);
    if (letter->frame->len > MAX_MESSAGE_BYTES) {
        struct error err;
        error_set(&err, ERR_REFUSED, "the reply has %u bytes, and the limit is %d",
                  letter->frame->len, MAX_MESSAGE_BYTES);
        write_failure(letter, &err);
    }
    return 0;
}

void reply_failure(struct coordinator *coordinator, const struct caller *caller,
                   const struct error *err)
{
    write_failure(add_letter(coordinator, caller), err);
}

static void send_from(GPtrArray *outbox, guint first, const struct error *failure)
{
    for (guint i = first; i < outbox->len; i++) {
        struct letter *letter = g_ptr_array_index(outbox, i);
        if (failure)
            write_failure(letter, failure);
        door_send(&letter->caller.route, (struct bytes){letter->frame->data, letter->frame->len});
    }
    g_ptr_array_set_size(outbox, (gint)first);
}

void outbox_send(struct coordinator *coordinator, const struct error *failure)
{
    send_from(coordinator->outbox, 0, failure);
}

void outbox_send_early(struct coordinator *coordinator, guint first)
{
    if (store_is_settled(coordinator->store))
        send_from(coordinator->outbox, first, NULL);
}
