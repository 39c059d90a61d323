/* Specs and pins. A spec is what a user types for a stack: a name, `cuda@12.4`, a range such as
 * `cusolver@11.4..11.7`, or one of these with components swapped in by `+`. A pin is one exact
 * choice of releases. Everything here is pure; the releases come from what hosts advertise. */
#pragma once

#include "schema/stack/host.h"

#define SYSTEM_STACK "system"
#define ALL_STACKS "all"
#define EVERY_VERSION "0..999999999"

enum component {
    COMPONENT_CUDA, /* the toolkit as a whole; never swapped in */
    COMPONENT_CUBLAS,
    COMPONENT_CUSOLVER,
    COMPONENT_CUSPARSE,
    COMPONENT_NVJITLINK,
    COMPONENT_NVRTC,
    COMPONENT_COMPAT, /* cuda-compat's libcuda, numbered as its toolkit; only ever swapped in */
    COMPONENT_OPENBLAS,
    COMPONENTS
};

extern const char *const component_names[COMPONENTS];
extern const struct type component_type;

enum backend component_backend(enum component component);

/* COMPONENT@FIRST or COMPONENT@FIRST..LAST. A partial LAST holds every patch under it. */
struct spec_term {
    enum component component;
    const char *first;
    const char *last; /* NULL unless it is a range */
};

/* A term with no `first` covers every version. */
bool spec_term_covers(const struct spec_term *term, const char *version);

/* Its base is the named stack if it has one, and otherwise its first term. */
struct spec {
    const char *text;
    const char *name; /* `system`, `all` or a name from `stack add`; or NULL */
    struct spec_term terms[COMPONENTS];
    size_t n_terms; /* 0 for a plain name; at most one is a range */
};

/* Whether the text names releases, and is not a plain name. */
bool spec_has_releases(const char *text);
int spec_parse(const char *text, struct arena *arena, struct spec *spec, struct error *err);
/* Of a spec with terms. */
enum backend spec_backend(const struct spec *spec);
/* Of a pin's name, without parsing it. */
enum backend pin_name_backend(const char *name);
/* The term that is a range, or NULL. */
const struct spec_term *spec_range(const struct spec *spec);
/* Whether the stack called `stack` is one that `text` means, as `cusolver@11.4` means
 * `cusolver@11.4.2.57`. For exclusions and selectors, where no list of releases is at hand. */
bool spec_matches(const char *text, const char *stack);

/* Whether `stack add` may give a stack this name. */
int stack_name_check(const char *name, struct error *err);
/* As fail_unknown, for a stack's name. */
int stack_fail_unknown(struct error *err, const char *what, const char *name,
                       const char *const *known, size_t n_known);

/* The releases of one host, or of many, in any order and with repeats. */
struct releases {
    struct release *items;
    size_t n_items;
};

struct versions {
    const char **items;
    size_t n_items;
};

/* The versions of the term's component that it covers, oldest first. */
struct versions releases_versions(const struct releases *releases, const struct spec_term *term,
                                  struct arena *arena);
/* The first release that shipped exactly this version, or NULL. */
const struct release *releases_shipping(const struct releases *releases, enum component component,
                                        const char *version);

struct pin {
    const char *name; /* a spec that resolves to this pin alone: "cuda@12.1.1+cusolver@11.4.2.57" */
    enum backend backend;
    const char *base;                 /* the named stack that it changes, or NULL */
    const char *versions[COMPONENTS]; /* NULL for a component that it lacks or takes from `base` */
    bool is_one_package; /* its toolkit does not come as components, whose versions are unknown */
};

struct pins {
    struct pin *items;
    size_t n_items;
};

/* One pin, or one for each release in the spec's range, oldest first. `spec` has terms. Fails with
 * ERR_INPUT, naming the nearest releases, if there is none. */
int spec_resolve(const struct spec *spec, const struct releases *releases, struct arena *arena,
                 struct pins *pins, struct error *err);
/* Parses and resolves a spec that has no range, such as a pin's name. */
int pin_resolve(const char *text, const struct releases *releases, struct arena *arena,
                struct pin *pin, struct error *err);
/* `pin` with one component replaced. Fails if the two belong to different major releases of CUDA,
 * whose libraries cannot be loaded together. */
int pin_swap(const struct pin *pin, enum component component, const char *version,
             const struct releases *releases, struct arena *arena, struct pin *swapped,
             struct error *err);

/* As stack_versions. Free it with g_free. */
char *pin_versions(const struct pin *pin);
/* As stack_fit, before anything is fetched. `host` holds the pin's base, if it has one. */
int pin_fit(const struct pin *pin, const struct host *host, const struct device *device,
            struct error *err);

/* The library that a component is named after, or NULL. */
const struct library *stack_component(const struct stack *stack, enum component component);
/* Whether a stack can stand for the releases of its libraries: it works, and is no swap or wrapper.
 */
bool stack_is_release(const struct stack *stack);
/* Whether the host has the pin as a working stack, with nothing to fetch. */
bool host_has_pin(const struct host *host, const struct pin *pin);
/* Whether `pins`, resolved from what the host advertises, can stand without its sources being
 * asked: it asked them lately, or the spec gives three parts of each version and is installed. */
bool host_settles(const struct host *host, const struct spec *spec, const struct pins *pins);
/* Whether the host can run the stack or the pin called `name` on the device, once it has fetched
 * what it lacks. */
int host_fit(const struct host *host, const char *name, const struct device *device,
             struct error *err);
