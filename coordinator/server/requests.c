/* Who may ask what, and which handler answers. */
#include "coordinator/server/coordinator.h"

#include "schema/base/clock.h"

/* The home's owner, who alone reaches its socket, may ask anything. */
enum {
    OWNER_ONLY = 0,
    AGENTS = 1 << ROLE_AGENT,
    USERS = 1 << ROLE_USER,
    READERS = 1 << ROLE_READER,
    INVITED = 1 << ROLES, /* the key of a single-use token, whatever its role */
};

enum effect { READS, WRITES };

static int handle_ping(struct coordinator *coordinator, const struct call *call,
                       G_GNUC_UNUSED struct error *err)
{
    return reply(coordinator, &call->caller, NULL);
}

static const struct request {
    handler *handle;
    unsigned allowed;
    enum effect effect;
    const char *action; /* completes "a reader may not ..." */
} requests[MESSAGE_KINDS] = {
    [MSG_PING] = {handle_ping, AGENTS | USERS | READERS, READS, "use the farm"},
    [MSG_INVITE] = {handle_invite, OWNER_ONLY, WRITES, "invite"},
    [MSG_REVOKE] = {handle_revoke, OWNER_ONLY, WRITES, "revoke"},
    [MSG_JOIN] = {handle_join, INVITED, WRITES, "join again"},
    [MSG_HELLO] = {handle_hello, AGENTS, WRITES, "run jobs"},
    [MSG_HEARTBEAT] = {handle_heartbeat, AGENTS, WRITES, "run jobs"},
    [MSG_PULL] = {handle_pull, AGENTS, WRITES, "run jobs"},
    [MSG_RESULTS] = {handle_results, AGENTS, WRITES, "report results"},
    [MSG_GOODBYE] = {handle_goodbye, AGENTS, WRITES, "run jobs"},
    [MSG_SUBMIT] = {handle_submit, USERS, WRITES, "submit"},
    [MSG_BISECT] = {handle_bisect, USERS, WRITES, "bisect"},
    [MSG_WATCH] = {handle_watch, USERS | READERS, READS, "watch runs"},
    [MSG_CANCEL] = {handle_cancel, USERS, WRITES, "cancel runs"},
    [MSG_STATUS] = {handle_status, USERS | READERS, READS, "see the queue"},
    [MSG_QUERY] = {handle_query, USERS | READERS, READS, "read the history"},
    [MSG_DRAIN] = {handle_drain, OWNER_ONLY, WRITES, "drain hosts"},
    [MSG_RESUME] = {handle_resume, OWNER_ONLY, WRITES, "resume hosts"},
    [MSG_RETIRE] = {handle_retire, OWNER_ONLY, WRITES, "retire hosts"},
    [MSG_PRUNE] = {handle_prune, OWNER_ONLY, WRITES, "prune the history"},
    [MSG_IMPORT] = {handle_import, OWNER_ONLY, WRITES, "import runs"},
    [MSG_BLOB_PUT] = {handle_blob_put, USERS, WRITES, "send data"},
    [MSG_BLOB_GET] = {handle_blob_get, AGENTS | USERS, READS, "fetch data"},
};

const char *caller_name(const struct caller *caller)
{
    return *caller->name ? caller->name : g_get_user_name();
}

/* The allow-list is read for every message, so a revoked key loses its open connections too. */
static int identify(struct coordinator *coordinator, const struct delivery *delivery,
                    struct call *call, struct error *err)
{
    if (delivery->route.door == coordinator->local)
        return 0;
    struct admission *admission = ARENA_NEW(call->arena, struct admission, 1);
    if (!store_find_admission(coordinator->store, delivery->public_key, clock_wall_ms(),
                              call->arena, admission))
        return fail(err, ERR_REFUSED,
                    "this key has been revoked or has expired; ask for a new token");
    call->admission = admission;
    g_strlcpy(call->caller.name, admission->name, sizeof call->caller.name);
    return 0;
}

static int authorise(const struct admission *admission, const struct request *request,
                     struct error *err)
{
    if (!admission)
        return 0;
    if (admission->kind == ADMISSION_TOKEN)
        return request->allowed & INVITED ? 0
                                          : fail(err, ERR_REFUSED, "a token is only for joining");
    if (request->allowed & (1U << admission->role))
        return 0;
    return fail(err, ERR_REFUSED, "the %s %s may not %s%s", role_names[admission->role],
                admission->name, request->action,
                request->allowed == OWNER_ONLY ? "; that is done in the coordinator's own home"
                                               : "");
}

/* An agent is always told to try again, so that it keeps its results. */
static int check_writable(const struct coordinator *coordinator, const struct request *request,
                          struct error *err)
{
    bool is_private = coordinator->options->transient && request->allowed != AGENTS;
    if (is_private && journal_check_private(coordinator, err) < 0)
        return -1;
    return journal_check_writable(coordinator, err);
}

static int answer(struct coordinator *coordinator, struct delivery *delivery, struct call *call,
                  struct error *err)
{
    struct bytes frame = {zmq_msg_data(&delivery->frame), zmq_msg_size(&delivery->frame)};
    struct message message;
    int decoded = message_decode(frame, TO_COORDINATOR, call->arena, &message, err);
    call->caller.id = message.id;
    call->caller.kind = message.kind;
    call->body = message.body;
    if (identify(coordinator, delivery, call, err) < 0 || decoded < 0)
        return -1;
    if (delivery->multipart)
        return fail(err, ERR_REFUSED, "a message is one frame");
    const struct request *request = &requests[message.kind];
    if (!request->handle)
        return fail(err, ERR_REFUSED, "that kind of message is not a request");
    if (authorise(call->admission, request, err) < 0 ||
        (request->effect == WRITES && check_writable(coordinator, request, err) < 0))
        return -1;
    return request->handle(coordinator, call, err);
}

void requests_take(struct coordinator *coordinator, struct delivery *delivery)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct call call = {.caller.route = delivery->route, .arena = arena};
    struct error err;
    guint earlier_replies = coordinator->outbox->len;
    if (answer(coordinator, delivery, &call, &err) < 0)
        reply_failure(coordinator, &call.caller, &err);
    else if (requests[call.caller.kind].effect == READS)
        outbox_send_early(coordinator, earlier_replies);
}
