#include "schema/wire/packed.h"

enum {
    FIXMAP = 0x80,
    FIXARRAY = 0x90,
    FIXSTR = 0xa0,
    FIRST_FORMAT = 0xc0,
    NEGATIVE_FIXINT = 0xe0,
};

enum content { UNUSED, NUMBER, BYTES, ITEMS };

/* What a first byte starts: a big-endian number of this width, which is the value or its length. */
static const struct format {
    enum content content;
    uint8_t width;
} formats[NEGATIVE_FIXINT] = {
    /* clang-format off */
    [0xc0] = {NUMBER, 0}, [0xc2] = {NUMBER, 0}, {NUMBER, 0},     /* nil, false, true */
    [0xc4] = {BYTES, 1}, {BYTES, 2}, {BYTES, 4},                 /* bin */
    [0xcb] = {NUMBER, 8},                                        /* float 64 */
    [0xcc] = {NUMBER, 1}, {NUMBER, 2}, {NUMBER, 4}, {NUMBER, 8}, /* uint */
    [0xd0] = {NUMBER, 1}, {NUMBER, 2}, {NUMBER, 4}, {NUMBER, 8}, /* int */
    [0xd9] = {BYTES, 1}, {BYTES, 2}, {BYTES, 4},                 /* str */
    [0xdc] = {ITEMS, 2}, {ITEMS, 4},                             /* array */
    /* clang-format on */
};

bool packed_is_whole(struct bytes encoded)
{
    const uint8_t *bytes = encoded.data;
    uint64_t at = 0;
    for (uint64_t owed = 1; owed > 0; owed--) {
        if (at + owed > encoded.size) /* each item takes a byte at least */
            return false;
        uint8_t first = bytes[at++];
        if (first < FIXMAP || first >= NEGATIVE_FIXINT)
            continue;
        struct format format = formats[first];
        uint64_t length = 0;
        if (first >= FIXARRAY && first < FIRST_FORMAT) {
            format.content = first < FIXSTR ? ITEMS : BYTES;
            length = first - (first < FIXSTR ? FIXARRAY : FIXSTR);
        }
        if (format.content == UNUSED || at + format.width > encoded.size)
            return false;
        for (uint8_t i = 0; i < format.width; i++)
            length = length << CHAR_BIT | bytes[at++];
        at += format.content == BYTES ? length : 0;
        owed += format.content == ITEMS ? length : 0;
    }
    return at <= encoded.size;
}
