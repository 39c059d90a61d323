/* Records of any type, filled with awkward values. */
#pragma once

#include "schema/wire/message.h"

void *random_record(const struct type *type, GRand *random, struct arena *arena);
const struct type *body_type(enum message_kind kind, enum direction direction);
