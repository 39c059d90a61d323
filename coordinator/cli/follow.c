#include "coordinator/cli/follow.h"

#include <signal.h>

#include "coordinator/cli/progress.h"
#include "schema/base/clock.h"
#include "schema/base/log.h"

#define WATCH_TIMEOUT_MS 5000
#define OUTAGE_LIMIT_MS (15 * 60 * 1000) /* outlasts a reboot of the coordinator's host */
#define OUTAGE_PAUSE_US 200000

static volatile sig_atomic_t signal_seen;

static void note_signal(G_GNUC_UNUSED int number)
{
    signal_seen = 1;
}

void interrupts_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = note_signal,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &before, NULL);
    }
}

bool interrupted(void)
{
    return signal_seen;
}

/* Returns 1 when the run has ended, and 0 on an interruption. */
static int watch(struct client *client, int64_t run, struct error *err)
{
    SCOPED(progress_free) struct progress *progress = progress_new(client);
    SCOPED(arena_free) struct arena *arena = arena_new();
    const struct watch_request request = {run, progress_interval_ms(progress)};
    int64_t silent_since_ms = 0;
    while (!interrupted()) {
        arena_clear(arena);
        const void *reply = NULL;
        if (client_call(client, MSG_WATCH, &request, WATCH_TIMEOUT_MS, arena, &reply, err) == 0) {
            const struct run_progress *state = reply;
            if (state->state >= RUN_FINISHED)
                return 1;
            progress_update(progress, state);
            silent_since_ms = 0;
            continue;
        }
        if (err->kind != ERR_UNREACHABLE)
            return -1;
        if (!silent_since_ms) {
            silent_since_ms = clock_steady_ms();
            progress_erase(progress);
            log_note("%s; still trying", err->text);
        }
        if (clock_steady_ms() - silent_since_ms > OUTAGE_LIMIT_MS)
            return -1;
        g_usleep(OUTAGE_PAUSE_US);
    }
    return 0;
}

int follow_run(struct client *client, int64_t run, bool cancel_on_exit, struct error *err)
{
    int rc = watch(client, run, err);
    if (rc > 0)
        return 0;
    /* The run goes with this command's agent; one that has died cannot say so. */
    if (rc < 0 && client->agent && err->kind == ERR_HOST)
        return -1;

    const char *prefix = client_id_prefix(client);
    if (cancel_on_exit) {
        struct error cause;
        const struct run_request request = {run};
        if (client_call(client, MSG_CANCEL, &request, WATCH_TIMEOUT_MS, client->arena, NULL,
                        &cause) == 0)
            return rc;
        log_note("could not cancel the run: %s", cause.text);
    }
    log_note("the run goes on; use `gpufarm wait %s%" G_GINT64_FORMAT
             "` or `gpufarm cancel %s%" G_GINT64_FORMAT "`",
             prefix, run, prefix, run);
    return rc;
}
