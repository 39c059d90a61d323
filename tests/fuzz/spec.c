/* Stack specs, and what they resolve to among a few real releases. */
#include "schema/stack/spec.h"
#include "tests/fuzz/fuzz.h"

static void add_specs(struct corpus *corpus)
{
    static const char *const seeds[] = {
        "system",          "torch2.7",
        "cuda@12",         "cusolver@11.4..11.7",
        "openblas@0.3.21", "cuda@12.1+cusolver@11.4.2",
        "cublas@12.0.1",   "system+cublas@12.0..12.1",
    };
    corpus_add_texts(corpus, seeds, G_N_ELEMENTS(seeds));
}

static int check_spec(struct bytes input, struct arena *arena, struct error *err)
{
    struct pair cuda_12_0[] = {{"cublas", "12.0.1.189"}, {"cusolver", "11.4.2.57"}};
    struct pair cuda_12_1[] = {{"cublas", "12.1.3.1"}, {"cusolver", "11.4.5.107"}};
    struct pair openblas[] = {{"openblas", "0.3.21"}};
    struct release known[] = {
        {BACKEND_CUDA, "12.0.0", cuda_12_0, G_N_ELEMENTS(cuda_12_0)},
        {BACKEND_CUDA, "12.1.1", cuda_12_1, G_N_ELEMENTS(cuda_12_1)},
        {BACKEND_CPU, "", openblas, G_N_ELEMENTS(openblas)},
    };
    const struct releases releases = {known, G_N_ELEMENTS(known)};

    struct spec spec;
    struct pins pins = {0};
    if (spec_parse(input.data, arena, &spec, err) < 0 ||
        (spec.n_terms > 0 && spec_resolve(&spec, &releases, arena, &pins, err) < 0))
        return -1;
    /* A lease carries only a pin's name, so the agent must find the same releases from it. */
    for (size_t i = 0; i < pins.n_items; i++) {
        struct pin again;
        g_assert_cmpint(pin_resolve(pins.items[i].name, &releases, arena, &again, err), ==, 0);
        for (enum component component = 0; component < COMPONENTS; component++)
            g_assert_cmpstr(again.versions[component], ==, pins.items[i].versions[component]);
    }
    return 0;
}

const struct fuzz_target fuzz_spec = {.name = "spec", .add_seeds = add_specs, .check = check_spec};
