/* gpufarm-agent: the daemon that runs a farm's jobs on this host, and the commands about the host.
 */
#include <unistd.h>

#include "agent/daemon/daemon.h"
#include "agent/daemon/survey.h"
#include "agent/stacks/commands.h"
#include "agent/stacks/inventory.h"
#include "agent/stacks/sources.h"
#include "schema/base/log.h"
#include "schema/base/text.h"

static int load_config(const struct invocation *call, const struct home *home, struct arena *arena,
                       struct config *config, struct error *err)
{
    if (config_load(home, option_text(call, "config"), arena, config, err) < 0)
        return -1;
    settings_adopt(config);
    if (!option_given(call, "name"))
        return 0;
    config->name = option_text(call, "name");
    return text_empty(config->name) ? fail(err, ERR_INPUT, "--name needs a value: NAME") : 0;
}

/* Whoever types `gpufarm run` means now, on the devices and with the code that the command names.
 */
static int serve_privately(const struct home *home, struct config *config, const char *session,
                           struct error *err)
{
    config->hours.text = NULL;
    config->devices.n_items = 0;
    config->trusts_code = true;
    return daemon_run(home, config, &(struct daemon_options){.private_session = session}, err);
}

static int serve_farm(const struct invocation *call, const struct home *home,
                      const struct config *config, struct arena *arena, struct error *err)
{
    struct credential credential;
    int joined = credential_load(home, true, arena, &credential, err);
    int lock = joined < 0 ? -1 : home_lock(home, "agent", err);
    if (lock < 0)
        return -1;
    if (joined)
        log_line("serving the farm at %s", credential.address);
    else
        log_line("serving the coordinator of %s, since this home has joined no farm", home->path);
    struct daemon_options options = {.credential = joined ? &credential : NULL,
                                     .exit_when_idle = option_given(call, "exit-when-idle")};
    int rc = daemon_run(home, config, &options, err);
    close(lock);
    return rc;
}

static int run_daemon(const struct invocation *call, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    SCOPED(home_close) struct home *home = home_open(err);
    struct config config;
    if (!home || load_config(call, home, arena, &config, err) < 0)
        return -1;
    const char *session = option_text(call, "private");
    return session ? serve_privately(home, &config, session, err)
                   : serve_farm(call, home, &config, arena, err);
}

static int run_join(const struct invocation *call, struct error *err)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct credential credential;
    if (credential_from_token(call->words[0], arena, &credential, err) < 0)
        return -1;
    SCOPED(home_close) struct home *home = home_open(err);
    struct config config;
    if (!home || load_config(call, home, arena, &config, err) < 0)
        return -1;
    SCOPED(inventory_free) struct inventory *found = inventory_take(home, INVENTORY_USABLE, err);
    if (!found)
        return -1;
    const struct host *host = survey_offer(inventory_host(found), &config, arena);
    if (credential_join(home, call->words[0], host, arena, &credential, err) < 0)
        return -1;
    log_note("joined the farm at %s as %s; now start gpufarm-agent", credential.address,
             credential.name);
    return EXIT_PASSED;
}

static const struct command_option config_options[] = {
    {"config", "FILE", "the configuration (default agent.conf in the home, if it exists)"},
    {0},
};

static const struct command_option daemon_options[] = {
    {"name", "NAME", "this host's name in the farm, under a reusable credential"},
    {"exit-when-idle", NULL, "leave once there has been no work for idle_time (default 30s)"},
    {"private", "SESSION", "serve one `gpufarm run`, which gives this option itself"},
    {0},
};

static const struct command command_daemon = {
    .name = "",
    .usage = "",
    .summary = "run the farm's jobs on this host's devices",
    .details = "It serves the farm that its home has joined, or else the coordinator of its own "
               "home, and\nwaits for it if need be. On SIGTERM it hands its jobs back and exits.",
    .examples = "gpufarm-agent\n"
                "CUDA_VISIBLE_DEVICES=0,1 gpufarm-agent --exit-when-idle",
    .options = {config_options, daemon_options},
    .run = run_daemon,
};

static const struct command command_join = {
    .name = "join",
    .usage = "TOKEN",
    .summary = "enrol this home in a farm, with a token from `gpufarm invite agent NAME`",
    .examples = "gpufarm-agent join TOKEN",
    .min_words = 1,
    .max_words = 1,
    .options = {config_options},
    .run = run_join,
};

int main(int argc, char **argv)
{
    static const struct command *const commands[] = {
        &command_daemon,     &command_join,         &command_doctor,      &command_stack_add,
        &command_stack_list, &command_stack_remove, &command_stack_fetch, &command_stack_releases,
    };
    const struct command_set set = {
        .program = program_invocation_short_name, /* `gpufarm` hands some commands over */
        .summary = "Runs a farm's jobs on this host.",
        .commands = commands,
        .n_commands = G_N_ELEMENTS(commands),
    };
    return command_main(&set, argc, argv);
}
