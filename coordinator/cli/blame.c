#include "coordinator/cli/commands.h"
#include "coordinator/cli/ids.h"
#include "coordinator/report/blame_report.h"

static int blame_failures(const struct invocation *call, struct error *err)
{
    enum row_format format;
    if (row_format_parse(option_text(call, "format"), &format, err) < 0)
        return -1;
    int64_t run = 0;
    SCOPED(client_close)
    struct client *client = call->n_words > 0 ? client_open_run(call, call->words[0], &run, err)
                                              : client_open_for(call, err);
    if (!client)
        return -1;
    const struct text_report report = {
        .out = stdout,
        .source = client_source(client, err),
        .id_prefix = client_id_prefix(client),
        .all_groups = option_given(call, "all"),
    };
    struct blame blame;
    if (!report.source || blame_load(report.source, run, INT64_MAX, client->arena, &blame, err) < 0)
        return -1;
    blame_report(&report, &blame, format);
    return EXIT_PASSED;
}

static const struct command_option blame_options[] = {
    {"all", NULL, "show every group of failures, however many"},
    {0},
};

const struct command command_blame = {
    .name = "blame",
    .usage = "[RUN]",
    .summary = "Say which library, driver, architecture, variable or card explains each failure",
    .details = "It takes the failures of one run, or of the whole history, and looks at where else "
               "their cases have run. Where factors are confounded, it prints the jobs that would "
               "separate them. It runs nothing, and exits 0 whatever it finds.",
    .examples = "gpufarm blame\n"
                "gpufarm blame last --format json",
    .max_words = 1,
    .options = {blame_options, format_options, local_options},
    .run = blame_failures,
};
