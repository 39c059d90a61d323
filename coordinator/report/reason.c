#include "coordinator/report/reason.h"

#include <stdbool.h>
#include <string.h>

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

static bool is_nonfinite(const char *word, size_t length)
{
    return length == strlen("nan") && (g_ascii_strncasecmp(word, "nan", length) == 0 ||
                                       g_ascii_strncasecmp(word, "inf", length) == 0);
}

static const char *number_end(const char *number)
{
    const char *after_digits = number;
    while (g_ascii_isdigit(*after_digits))
        after_digits++;
    if (*after_digits == ' ') /* most are counts, for which strtod is slow */
        return after_digits;
    char *end = NULL;
    g_ascii_strtod(number, &end);
    return end[-1] == '.' ? end - 1 : end; /* that is a full stop */
}

void reason_blank_numbers(const char *reason, GString *out)
{
    const char *uncopied = reason;
    for (const char *next = reason; *next;) {
        size_t letters = 0;
        while (g_ascii_isalpha(next[letters]))
            letters++;
        if (!g_ascii_isdigit(*next) &&
            !(is_nonfinite(next, letters) && !is_word_character(next[letters]))) {
            next += MAX(letters, 1);
            continue;
        }
        bool has_sign = next > uncopied && (next[-1] == '-' || next[-1] == '+');
        g_string_append_c(g_string_append_len(out, uncopied, next - has_sign - uncopied), '#');
        uncopied = next = number_end(next);
    }
    g_string_append(out, uncopied);
}
