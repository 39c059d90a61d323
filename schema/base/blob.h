/* Files kept by the SHA-256 of their contents, under blobs/ in a home. */
#pragma once

#include <stdbool.h>

#include "schema/base/home.h"
#include "schema/base/record.h"

#define BLOB_FOLDER "blobs"
/* An agent's copies of a farm's blobs. They are apart from the home's own, which may be the only
 * ones, so that they can be removed. */
#define FETCHED_BLOB_FOLDER CACHE_FOLDER "/" BLOB_FOLDER
#define SHA256_TEXT_SIZE 65

bool sha256_is_valid(const char *text);
/* From the 32 bytes of a digest. */
void sha256_format(const unsigned char *digest, char sha256[SHA256_TEXT_SIZE]);
void sha256_of_bytes(struct bytes bytes, char sha256[SHA256_TEXT_SIZE]);
int sha256_of_file(const char *path, char sha256[SHA256_TEXT_SIZE], struct error *err);

/* Where the blob is, or would be; `sha256` must be valid. Free with g_free. */
char *blob_path(const struct home *home, const char *sha256);
bool blob_exists(const struct home *home, const char *sha256);
/* The path of the home's own blob, or else of the agent's copy. It does not open the home, which a
 * confined runner could not do. Free with g_free. */
char *blob_find(const char *home_path, const char *sha256);
/* The blob is durable when this returns. */
int blob_put(const struct home *home, struct bytes bytes, char sha256[SHA256_TEXT_SIZE],
             struct error *err);
