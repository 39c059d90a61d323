/* The sentence that says why a result did not pass. */
#pragma once

#include <glib.h>

/* Appends the reason with a mark in place of each number, which is equal for like failures. */
void reason_blank_numbers(const char *reason, GString *out);
