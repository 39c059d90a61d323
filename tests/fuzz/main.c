/* fuzz TARGET INPUTS SEED FILE   tries that many inputs; if one fails, it is left in FILE
 * fuzz TARGET FILE               tries the input in FILE again
 * fuzz                           lists the targets */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/stack/folder.h"
#include "tests/fuzz/fuzz.h"

#define HANG_S 60
#define MAX_CORPUS_INPUTS 2000
#define MAX_KEPT_BYTES 4096

#define AS_FUZZ_ROW(name) &fuzz_##name,
static const struct fuzz_target *const TARGETS[] = {FUZZ_TARGETS(AS_FUZZ_ROW)};

const char *fuzz_scratch_path(const char *name, struct arena *arena)
{
    return arena_printf(arena, "%s/gpufarm-fuzz-%d/%s", g_get_tmp_dir(), getpid(), name);
}

const char *fuzz_scratch_file(const char *name, struct bytes contents, struct arena *arena)
{
    const char *path = fuzz_scratch_path(name, arena);
    unlink(path); /* ext4 flushes a file that is truncated and written again */
    g_assert_true(g_file_set_contents_full(path, contents.data, (gssize)contents.size,
                                           G_FILE_SET_CONTENTS_NONE, S_IRUSR | S_IWUSR, NULL));
    return path;
}

/* Returns whether the input was accepted; if not, `err` says why. */
static bool try_input(const struct fuzz_target *target, struct bytes input, struct error *err)
{
    /* A block of exactly this size, so that AddressSanitizer sees a read past its end. */
    g_autofree char *copy = g_malloc0(input.size + 1);
    memcpy(copy, input.data, input.size);
    SCOPED(arena_free) struct arena *arena = arena_new();
    *err = (struct error){0};
    alarm(HANG_S);
    if (target->check((struct bytes){copy, input.size}, arena, err) >= 0)
        return true;
    g_assert_cmpstr(err->text, !=, "");
    return false;
}

static void save(int fd, const GString *input)
{
    g_assert_cmpint(pwrite(fd, input->str, input->len, 0), ==, input->len);
    g_assert_no_errno(ftruncate(fd, (off_t)input->len));
}

static void check_seeds(const struct fuzz_target *target, const struct corpus *corpus)
{
    for (guint i = 0; i < corpus->inputs->len; i++) {
        struct error err;
        struct bytes seed;
        seed.data = g_bytes_get_data(corpus->inputs->pdata[i], &seed.size);
        if (!try_input(target, seed, &err))
            g_error("%s refuses its seed %u: %s", target->name, i, err.text);
    }
}

static int fuzz(const struct fuzz_target *target, guint64 inputs, guint32 seed, const char *path)
{
    inputs /= MAX(target->cost, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    struct corpus corpus = {kept, random};
    target->add_seeds(&corpus);
    check_seeds(target, &corpus);

    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    g_assert_no_errno(fd);
    g_autoptr(GString) input = g_string_new("");
    guint64 accepted = 0;
    for (guint64 i = 0; i < inputs; i++) {
        struct error err;
        corpus_mutate(&corpus, input);
        save(fd, input);
        if (!try_input(target, (struct bytes){input->str, input->len}, &err))
            continue;
        accepted++;
        /* Changes then pile up, but only on inputs that still get past the first checks. */
        if (kept->len < MAX_CORPUS_INPUTS && input->len > 0 && input->len <= MAX_KEPT_BYTES)
            corpus_add(&corpus, input->str, input->len);
    }
    close(fd);
    unlink(path);
    printf("%s: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " inputs accepted\n", target->name,
           accepted, inputs);
    /* Otherwise the run says nothing about one of the parser's two ways out. */
    return accepted > 0 && accepted < inputs ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int replay(const struct fuzz_target *target, const char *path)
{
    g_autofree char *data = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(path, &data, &size, NULL));
    struct error err;
    puts(try_input(target, (struct bytes){data, size}, &err) ? "accepted" : err.text);
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TARGETS); i++) {
        if (argc == 1)
            puts(TARGETS[i]->name);
        else if (argc == 3 && strcmp(argv[1], TARGETS[i]->name) == 0)
            return replay(TARGETS[i], argv[2]);
        else if (argc == 5 && strcmp(argv[1], TARGETS[i]->name) == 0)
            return fuzz(TARGETS[i], g_ascii_strtoull(argv[2], NULL, 10),
                        (guint32)g_ascii_strtoull(argv[3], NULL, 10), argv[4]);
    }
    if (argc == 1)
        return EXIT_SUCCESS;
    fputs("usage: fuzz [TARGET [INPUTS SEED] FILE]\n", stderr);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    SCOPED(arena_free) struct arena *arena = arena_new();
    const char *scratch = fuzz_scratch_path("", arena);
    g_assert_no_errno(mkdir(scratch, S_IRWXU));
    int status = dispatch(argc, argv);
    folder_remove(scratch);
    return status;
}
