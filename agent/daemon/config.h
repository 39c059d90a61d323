/* The agent's configuration: agent.conf in its home. deploy/agent.conf describes each key. */
#pragma once

#include "agent/daemon/hours.h"
#include "schema/base/home.h"

struct text_list {
    const char **items;
    size_t n_items;
};

struct config_hours {
    const char *text; /* NULL: all hours */
    struct hours week;
};

struct config {
    const char *name;         /* of this host in the farm; NULL: the system's host name */
    struct text_list devices; /* selectors; none: every device */
    struct config_hours hours;
    int64_t memory_limit_bytes; /* for each device; 0: none */
    int64_t file_budget_bytes;  /* for copies of users' code and data */
    bool share_cards;
    int64_t runners_per_device;
    int64_t idle_time_ms;
    int64_t kill_time_ms;
    bool run_code;             /* that users submit */
    bool trusts_code;          /* it is the owner's own, as for `gpufarm run`; no key sets this */
    struct text_list readable; /* absolute paths that confined code may read */
    const char *nvidia_url, *conda_channel, *stack_budget; /* agent/stacks/sources.h reads them */
};

/* Reads `path`, or if that is NULL the home's file, which need not exist. */
int config_load(const struct home *home, const char *path, struct arena *arena,
                struct config *config, struct error *err);
