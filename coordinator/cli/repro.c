#include <inttypes.h>

#include "coordinator/cli/commands.h"
#include "coordinator/cli/ids.h"
#include "coordinator/cli/shrinking.h"
#include "coordinator/report/terminal.h"
#include "coordinator/repro/bundle.h"
#include "schema/base/destination.h"
#include "schema/base/log.h"
#include "schema/wire/transfer.h"

static int check_folder(const char *folder, struct error *err)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!*folder ||
        (listing ? g_dir_read_name(listing) != NULL : g_file_test(folder, G_FILE_TEST_EXISTS)))
        return fail(err, ERR_INPUT, "\"%s\" is not a new or empty folder; name one with --output",
                    folder);
    return destination_check(folder, err);
}

static int check_specimen(const struct specimen *specimen, struct error *err)
{
    if (!status_is_failure(specimen->status))
        return fail(err, ERR_INPUT,
                    "r%" PRId64 " is `%s`; only a failure, a crash or a timeout has a reproducer",
                    specimen->id, status_names[specimen->status]);
    if (bundle_check_op(specimen->test.op, err) == 0)
        return 0;
    err->kind = ERR_INPUT;
    return -1;
}

static int download_blob(struct client *client, const char *sha256, struct error *err)
{
    SCOPED(intake_free) struct intake *intake = intake_new(client->home);
    SCOPED(arena_free) struct arena *arena = arena_new();
    for (struct blob_receipt receipt = {0}; !receipt.stored; arena_clear(arena)) {
        const struct blob_request request = {sha256, receipt.received};
        const void *chunk = NULL;
        if (client_call(client, MSG_BLOB_GET, &request, CALL_TIMEOUT_MS, arena, &chunk, err) < 0 ||
            intake_add(intake, chunk, &receipt, err) < 0)
            return error_prefix(err, "fetching the data @%s", sha256);
    }
    return 0;
}

/* The inputs are made on this machine, so it needs the user's files that the case names. */
static int download_data(struct client *client, const char *case_key, struct error *err)
{
    char sha256[SHA256_TEXT_SIZE];
    while (client->remote && case_key_next_blob(&case_key, sha256))
        if (!blob_exists(client->home, sha256) && download_blob(client, sha256, err) < 0)
            return -1;
    return 0;
}

static void print_outcome(const struct client *client, const struct specimen *shown,
                          const char *folder, enum shrinkage shrinkage)
{
    print_line(stdout, TONE_PLAIN, "reproducer for %sr%" PRId64, client_id_prefix(client),
               shown->id);
    print_field(stdout, "case", shown->case_key);
    print_field(stdout, "reason", shown->reason);
    print_line(stdout, TONE_PLAIN, "  program  %s/" PROGRAM_FILE, folder);
    print_line(stdout, TONE_PLAIN, "  report   %s/" REPORT_FILE, folder);
    fflush(stdout);
    if (shrinkage == SHRINK_NO_FAILURE)
        log_note("the case did not fail in the same way again, so the program may pass");
    if (shrinkage == SHRINK_CUT_SHORT)
        log_note("shrinking was cut short, so a smaller case may fail too");
    log_note("build and run the program, as its first lines say, before you send it");
}

static int repro(const struct invocation *call, struct error *err)
{
    int64_t result = 0;
    SCOPED(client_close)
    struct client *client = client_open_result(call, call->words[0], &result, err);
    if (!client)
        return -1;
    const char *folder = option_text(call, "output");
    if (!folder)
        folder = arena_printf(client->arena, "repro-r%" PRId64, result);
    struct specimen original;
    if (specimen_load(client->source, result, client->arena, &original, err) < 0 ||
        check_specimen(&original, err) < 0 || check_folder(folder, err) < 0)
        return -1;

    struct specimen shown = original;
    int shrinkage =
        option_given(call, "no-shrink") ? SHRUNK : shrink_failure(call, client, &shown, err);
    /* The folder may have been filled while the case was shrunk. */
    if (shrinkage < 0 || download_data(client, shown.case_key, err) < 0 ||
        check_folder(folder, err) < 0 ||
        bundle_write(client->source, &shown, &original, folder, err) < 0)
        return -1;
    print_outcome(client, &shown, folder, (enum shrinkage)shrinkage);
    return shrinkage == SHRUNK ? EXIT_PASSED : EXIT_INCOMPLETE;
}

static const struct command_option repro_options[] = {
    {"output", "DIR", "a new or empty folder for the files (default repro-rID)"},
    {"no-shrink", NULL, "write the case as it is, and run nothing"},
    {"deadline", "DURATION", "the limit for shrinking (default 10m)"},
    {"timeout", "SECONDS", "the limit for one job, which decides what counts as a hang"},
    {0},
};

const struct command command_repro = {
    .name = "repro",
    .usage = "RESULT",
    .summary = "Shrink a failure, and write a stand-alone C program and a bug report for it",
    .details = "Smaller cases are tried on the device and the stack that gave the result. The "
               "program needs only a C compiler and the vendor's libraries. Ctrl-C ends the "
               "shrinking, and writes the smallest failure so far.",
    .examples = "gpufarm repro r4711\n"
                "gpufarm repro r4711 --no-shrink --output cublas-bug",
    .min_words = 1,
    .max_words = 1,
    .options = {repro_options, local_options},
    .run = repro,
};
