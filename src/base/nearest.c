#include "base/nearest.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define LONGEST_WORD 127

static bool same(char a, char b)
{
    return ascii_lower(a) == ascii_lower(b);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Counts insertions, deletions, replacements and swaps of neighbours. Only the table's last three rows are kept. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t word_length = strlen(nearest->word), candidate_length = strlen(candidate);
    size_t longer = word_length > candidate_length ? word_length : candidate_length;
    size_t allowed = (longer + 1) / 3;
    if (longer > LONGEST_WORD || longer - least(word_length, candidate_length) > allowed)
        return;
    size_t distance = edit_distance(nearest->word, word_length, candidate, candidate_length);
    if (distance <= allowed && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
