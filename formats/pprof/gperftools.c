/*
 * `google-pprof --raw` writes lines of text, then little-endian 64-bit words:
 *
 *     --- symbol
 *     binary=./work
 *     0x000055cea4ca314c parse<0000000000001139>--mix       (mix is inlined into parse)
 *     ---
 *     --- profile
 *     0, 3, 0, 1, 0; then for each stack: count, depth, addresses from the innermost
 */
#include "formats/pprof/gperftools.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/pprof/read_limits.h"
#include "formats/pprof/vocabulary.h"
#include "model/table.h"

#define SYMBOLS_MARK "--- symbol"
#define WORD_SIZE sizeof(uint64_t)
#define HEADER_WORDS 5

static const uint8_t header_64[16] = {[8] = 3};
static const uint8_t header_32[12] = {[4] = 3};

struct symbol {
    size_t first, count; /* in `frames`, outermost first */
};

struct gperftools_reader {
    struct source source;
    struct span rest;
    prof_profile *profile;
    struct table addresses;
    struct symbol *symbols; /* in the order of `addresses` */
    uint32_t *frames;
    size_t symbol_capacity, frame_count, frame_capacity;
};

static bool starts_with_bytes(struct span bytes, const void *prefix, size_t size)
{
    return (size_t)(bytes.end - bytes.at) >= size && memcmp(bytes.at, prefix, size) == 0;
}

static bool starts_with_text(struct span bytes, const char *prefix)
{
    return starts_with_bytes(bytes, prefix, strlen(prefix));
}

bool gperftools_recognises(const uint8_t *data, size_t size)
{
    struct span whole = {data, data + size};
    return starts_with_text(whole, SYMBOLS_MARK) || starts_with_text(whole, "heap profile:") ||
           starts_with_bytes(whole, header_64, sizeof header_64) ||
           starts_with_bytes(whole, header_32, sizeof header_32);
}

/* Cuts the next name off the list. The "--" of a decrement operator separates nothing. */
static char *next_name(char **rest)
{
    char *name = *rest, *end = name;
    while ((end = strstr(end, "--")) && end - name >= 8 && strncmp(end - 8, "operator", 8) == 0)
        end += 2;
    *rest = end ? end + 2 : NULL;
    if (end)
        *end = '\0';
    char *address = strrchr(name, '<');
    if (address && strspn(address + 1, "0123456789abcdef") == 16 && strcmp(address + 17, ">") == 0)
        *address = '\0';
    return name;
}

static void add_frame(struct gperftools_reader *reader, struct symbol *symbol, const char *name)
{
    if (!ARRAY_RESERVE(reader->frames, reader->frame_capacity, reader->frame_count + 1)) {
        source_fail_no_memory(&reader->source);
        return;
    }
    struct frame frame = {
        .function = profile_function(reader->profile, (struct function){.name = name}),
        .inlined = symbol->count++ > 0,
    };
    reader->frames[reader->frame_count++] = profile_frame(reader->profile, frame);
}

/* One that is new has no frames yet. NULL if memory runs out. */
static struct symbol *find_symbol(struct gperftools_reader *reader, uint64_t address)
{
    size_t known = reader->addresses.count;
    uint32_t index;
    if (!ARRAY_RESERVE(reader->symbols, reader->symbol_capacity, known + 1) ||
        !table_intern(&reader->addresses, &address, &index)) {
        source_fail_no_memory(&reader->source);
        return NULL;
    }
    reader->symbols[known] = (struct symbol){.first = reader->frame_count};
    return &reader->symbols[index];
}

static void read_symbol(struct gperftools_reader *reader, char *line)
{
    char *names;
    struct symbol *symbol = find_symbol(reader, strtoull(line, &names, 16));
    if (!symbol || symbol->count > 0)
        return;
    for (names += strspn(names, " \t"); names && reader->source.status == PROF_OK;)
        add_frame(reader, symbol, next_name(&names));
}

static void read_symbols(struct gperftools_reader *reader)
{
    struct buffer line = {0};
    while (reader->source.status == PROF_OK && strcmp(buffer_text(&line), "--- profile") != 0) {
        const uint8_t *start = reader->rest.at, *end = memchr(start, '\n', (size_t)(reader->rest.end - start));
        if (!end) {
            source_fail(&reader->source, start, "no CPU profile follows the symbols; the file may be cut short");
            break;
        }
        reader->rest.at = end + 1;
        buffer_truncate(&line, 0);
        buffer_append(&line, start, (size_t)(end - start) - (end > start && end[-1] == '\r'));
        if (line.failed)
            source_fail_no_memory(&reader->source);
        else if (after_prefix(line.data, "0x"))
            read_symbol(reader, line.data);
        else if (after_prefix(line.data, "binary="))
            reader->profile->heading.program = profile_string(reader->profile, after_prefix(line.data, "binary="));
    }
    buffer_free(&line);
}

static size_t words_left(const struct gperftools_reader *reader)
{
    return (size_t)(reader->rest.end - reader->rest.at) / WORD_SIZE;
}

static uint64_t word_at(const uint8_t *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * WORD_SIZE, WORD_SIZE);
    return le64toh(word);
}

static uint32_t follow_stack(struct gperftools_reader *reader, const uint8_t *addresses, size_t depth,
                             uint64_t *frames_left)
{
    uint32_t node = ROOT_NODE;
    size_t frame_count = 0;
    while (depth > 0 && reader->source.status == PROF_OK) {
        uint64_t address = word_at(addresses, --depth);
        struct symbol *symbol = find_symbol(reader, address);
        if (!symbol)
            break;
        if (symbol->count == 0) {
            char name[24];
            snprintf(name, sizeof name, "0x%" PRIx64, address);
            add_frame(reader, symbol, name);
        }
        frame_count += symbol->count;
        if (frame_count > MAX_READ_DEPTH)
            source_fail(&reader->source, addresses, "a stack is deeper than the limit of %d frames", MAX_READ_DEPTH);
        if (__builtin_sub_overflow(*frames_left, symbol->count, frames_left))
            source_fail(&reader->source, addresses, "its stacks expand past the limit for a file of its size");
        for (size_t i = 0; i < symbol->count && reader->source.status == PROF_OK; i++)
            node = profile_node(reader->profile, node, reader->frames[symbol->first + i]);
    }
    return node;
}

static void read_stacks(struct gperftools_reader *reader, uint64_t frames_left)
{
    size_t metric = profile_metric(reader->profile, PROF_METRIC_SAMPLES, false);
    while (reader->rest.at < reader->rest.end && reader->source.status == PROF_OK) {
        const uint8_t *record = reader->rest.at;
        if (words_left(reader) < 2 || word_at(record, 1) > words_left(reader) - 2) {
            source_fail(&reader->source, record, "a stack runs past the end; the file is damaged or cut short");
            return;
        }
        uint64_t count = word_at(record, 0), depth = word_at(record, 1);
        if (count == 0 && depth == 1 && word_at(record, 2) == 0)
            return; /* the trailer, which the memory map follows */
        uint32_t node = follow_stack(reader, record + 2 * WORD_SIZE, depth, &frames_left);
        profile_add(reader->profile, node, 0, metric, count);
        reader->rest.at += (2 + depth) * WORD_SIZE;
    }
}

prof_status gperftools_read(struct span whole, prof_profile *profile)
{
    if (!starts_with_text(whole, SYMBOLS_MARK))
        return fail(PROF_ERR_INVALID, "this gperftools profile holds addresses but no names; add them with "
                                      "`go tool pprof -proto PROGRAM FILE > named.pb.gz` or "
                                      "`google-pprof --raw PROGRAM FILE > named.raw`");
    struct gperftools_reader reader = {
        .source.start = whole.at,
        .rest = whole,
        .profile = profile,
        .addresses.item_size = sizeof(uint64_t),
    };
    read_symbols(&reader);
    if (words_left(&reader) < HEADER_WORDS || !starts_with_bytes(reader.rest, header_64, sizeof header_64))
        source_fail(&reader.source, reader.rest.at, "this is not the header of a 64-bit little-endian CPU profile");
    else
        reader.rest.at += HEADER_WORDS * WORD_SIZE;
    read_stacks(&reader, max_new_frames((size_t)(whole.end - whole.at)));
    profile_note_on(profile, NOTE_OTHER,
                    "google-pprof --raw keeps no unit: the samples are ticks of a CPU profile, or bytes of a "
                    "heap profile. `go tool pprof -proto` keeps it.");
    table_free(&reader.addresses);
    free(reader.symbols);
    free(reader.frames);
    return reader.source.status;
}
