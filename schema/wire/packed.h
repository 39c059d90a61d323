/* The outline of MessagePack, as far as it is needed to refuse a false count. */
#pragma once

#include "schema/base/record.h"

/* Whether the bytes begin with one whole value, of the types that the codec writes. msgpack-c
 * reserves room for all the items that an array claims before it reads any, so five bytes could
 * otherwise ask for 100 GB. */
bool packed_is_whole(struct bytes encoded);
