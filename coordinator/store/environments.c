#include "coordinator/store/intern.h"

#include "schema/base/blob.h"
#include "schema/base/text.h"
#include "schema/stack/version.h"
#include "schema/wire/codec.h"

static struct cell order_cell(const char *version)
{
    int64_t order = text_empty(version) ? -1 : version_order(version);
    return order < 0 ? NULL_CELL : INT_CELL(order);
}

static const char *mapped_version(const struct environment *environment, const char *name)
{
    for (size_t i = 0; i < environment->n_libraries; i++) {
        if (strcmp(environment->libraries[i].name, name) == 0)
            return environment->libraries[i].version;
    }
    return NULL;
}

#define VERSION_CELLS(version) optional_text_cell(version), order_cell(version)

static int64_t add_environment(struct store *store, const char *fingerprint, const char *host,
                               const struct environment *environment, const char *description)
{
    const struct device *device = &environment->device;
    g_autofree char *variables = pairs_to_json(environment->variables, environment->n_variables);
    int64_t id = db_write(
        store,
        "INSERT INTO environment (fingerprint, host, backend, device, product, device_uuid, arch, "
        "driver, driver_order, libcuda, stack, cuda, cuda_order, cublas, cublas_order, cusolver, "
        "cusolver_order, openblas, openblas_order, variables, oracle, description) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)",
        ARGS(TEXT_CELL(fingerprint), TEXT_CELL(host), TEXT_CELL(backend_names[device->backend]),
             optional_text_cell(device->model), optional_text_cell(device->product),
             optional_text_cell(device->uuid), optional_text_cell(device->arch),
             VERSION_CELLS(device->driver), optional_text_cell(device->libcuda),
             optional_text_cell(environment->stack), VERSION_CELLS(environment->cuda),
             VERSION_CELLS(mapped_version(environment, "cublas")),
             VERSION_CELLS(mapped_version(environment, "cusolver")),
             VERSION_CELLS(mapped_version(environment, "openblas")), TEXT_CELL(variables),
             INT_CELL(environment->oracle), TEXT_CELL(description)));
    for (size_t i = 0; i < environment->n_libraries; i++) {
        const struct library *library = &environment->libraries[i];
        db_write(
            store,
            "INSERT INTO library (environment, name, version, version_order, path, sha256, bound) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            ARGS(INT_CELL(id), TEXT_CELL(library->name), VERSION_CELLS(library->version),
                 optional_text_cell(library->path), optional_text_cell(library->sha256),
                 INT_CELL(!library->unbound)));
    }
    return id;
}

static int64_t find_or_add(struct store *store, const char *host,
                           const struct environment *environment)
{
    g_autofree char *description = record_to_json(&environment_type, environment);
    g_autofree char *identity = g_strconcat(host, "\n", description, NULL);
    char fingerprint[SHA256_TEXT_SIZE];
    sha256_of_bytes((struct bytes){identity, strlen(identity)}, fingerprint);
    int64_t id = db_select_int(store, "SELECT id FROM environment WHERE fingerprint = ?",
                               ARGS(TEXT_CELL(fingerprint)));
    return id ? id : add_environment(store, fingerprint, host, environment, description);
}

/* The wire's form is far quicker to make than the JSON. No phrase is like it, for its NUL. */
int64_t intern_environment(struct store *store, const char *host,
                           const struct environment *environment)
{
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    g_byte_array_append(encoded, (const guint8 *)host, (guint)strlen(host) + 1);
    codec_encode(&environment_type, environment, encoded);
    struct bytes name = {encoded->data, encoded->len};
    int64_t id = db_recall(store, name);
    if (id)
        return id;
    id = find_or_add(store, host, environment);
    db_remember(store, name, id);
    return id;
}
