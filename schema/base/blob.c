#include "schema/base/blob.h"

#include <openssl/sha.h>
#include <string.h>

#include "schema/base/file.h"

bool sha256_is_valid(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits == SHA256_TEXT_SIZE - 1 && !text[digits];
}

void sha256_format(const unsigned char *digest, char sha256[SHA256_TEXT_SIZE])
{
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        g_snprintf(sha256 + 2 * i, sizeof "ff", "%02x", digest[i]);
}

void sha256_of_bytes(struct bytes bytes, char sha256[SHA256_TEXT_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256(bytes.data, bytes.size, digest);
    sha256_format(digest, sha256);
}

int sha256_of_file(const char *path, char sha256[SHA256_TEXT_SIZE], struct error *err)
{
    GError *cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (!file)
        return fail_glib(err, ERR_HOST, cause);
    sha256_of_bytes(
        (struct bytes){g_mapped_file_get_contents(file), g_mapped_file_get_length(file)}, sha256);
    return 0;
}

char *blob_path(const struct home *home, const char *sha256)
{
    return g_build_filename(home->path, BLOB_FOLDER, sha256, NULL);
}

bool blob_exists(const struct home *home, const char *sha256)
{
    g_autofree char *path = blob_path(home, sha256);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

char *blob_find(const char *home_path, const char *sha256)
{
    const struct home home = {.path = (char *)home_path};
    return blob_exists(&home, sha256)
               ? blob_path(&home, sha256)
               : g_build_filename(home_path, FETCHED_BLOB_FOLDER, sha256, NULL);
}

int blob_put(const struct home *home, struct bytes bytes, char sha256[SHA256_TEXT_SIZE],
             struct error *err)
{
    sha256_of_bytes(bytes, sha256);
    if (blob_exists(home, sha256))
        return 0;
    g_autofree char *folder = home_folder(home, BLOB_FOLDER, err);
    g_autofree char *path = blob_path(home, sha256);
    if (!folder || file_write_private(path, bytes, err) < 0)
        return -1;
    return file_sync(home->path, err);
}
