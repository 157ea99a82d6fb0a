#include "model/short_name.h"

#include <stdbool.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define SHORT_LENGTH 48

struct scan {
    const char *name, *at;
    bool keeps_arguments;
    struct name_room *room;
    size_t length;     /* of what was kept; it counts on past the end of the room */
    bool has_brackets; /* since the last space. Without any, what came before was no return type */
};

static bool take(struct scan *scan, const char *word)
{
    size_t length = strlen(word);
    bool found = strncmp(scan->at, word, length) == 0;
    scan->at += found ? length : 0;
    return found;
}

size_t name_tag_length(const char *text)
{
    static const char *const tags[] = {"[abi:", "[line ", "[lambda ", "[hash "};
    const char *end = *text == '[' && starts_with_any(text, tags, ARRAY_LENGTH(tags)) ? strchr(text, ']') : NULL;
    return end ? (size_t)(end - text) + 1 : 0;
}

static bool take_tag(struct scan *scan)
{
    size_t length = scan->length ? name_tag_length(scan->at) : 0;
    scan->at += length;
    scan->has_brackets |= length > 0;
    return length > 0;
}

static void keep(struct scan *scan, size_t length)
{
    if (scan->length + length < sizeof scan->room->text)
        memcpy(scan->room->text + scan->length, scan->at, length);
    scan->length += length;
    scan->at += length;
}

/* The length of the <...> or (...) at the start; 0 if it never closes. Within parentheses, < and > may be operators. */
static size_t bracketed_length(const char *text)
{
    long angles = 0, parentheses = 0;
    for (const char *at = text; *at; at++) {
        parentheses += (*at == '(') - (*at == ')');
        angles += parentheses ? 0 : (*at == '<') - (*at == '>' && at[-1] != '-');
        if (angles == 0 && parentheses == 0)
            return (size_t)(at - text) + 1;
    }
    return 0;
}

/* The length of what follows the word "operator"; 0 if that was only the start of an identifier. */
static size_t operator_length(const char *text)
{
    static const char *const bracket_like[] = {"()", "<=>", "<<=", "<<", "<=", "<"};
    for (size_t i = 0; i < ARRAY_LENGTH(bracket_like); i++)
        if (starts_with(text, bracket_like[i]))
            return strlen(bracket_like[i]);
    return *text == ' ' || *text == '"' ? strcspn(text, "<(") : strspn(text, ">=!+-*/%^&|~,[]");
}

static bool scan_operator(struct scan *scan)
{
    size_t word = strlen("operator");
    bool starts_word = scan->at == scan->name || scan->at[-1] == ':' || scan->at[-1] == ' ';
    size_t length = starts_word && strncmp(scan->at, "operator", word) == 0 ? operator_length(scan->at + word) : 0;
    if (length == 0)
        return false;
    keep(scan, word + length);
    if (strncmp(scan->at, " <", 2) == 0) /* the demangler's space in "operator< <char>" */
        scan->at++;
    return true;
}

static bool scan_brackets(struct scan *scan)
{
    size_t length = bracketed_length(scan->at);
    bool are_parameters = *scan->at == '(';
    /* Nothing to qualify, as in Go's main.(*T).f. */
    if (length == 0 || scan->length == 0 || scan->at[-1] == '.')
        return false;
    if (scan->keeps_arguments && !are_parameters)
        keep(scan, length);
    else
        scan->at += length;
    while (are_parameters && (take(scan, " const") || take(scan, " volatile") || take(scan, " &&") || take(scan, " &")))
        ;
    scan->has_brackets = true;
    return true;
}

/* Rust's "<Vec<T> as Drop>::drop" goes by its type, if that is a path. */
static bool scan_rust_type(struct scan *scan)
{
    size_t length = bracketed_length(scan->at), path = strcspn(scan->at + 1, "<> ([&*");
    const char *end = scan->at + length, *rest = scan->at + 1 + path;
    if (!length || !path || !starts_with(end, "::") || !(*rest == '<' || *rest == '>' || starts_with(rest, " as ")))
        return false;
    scan->at++;
    keep(scan, path);
    if (scan->keeps_arguments && *rest == '<')
        keep(scan, bracketed_length(rest));
    scan->at = end;
    scan->has_brackets = true;
    return true;
}

/* False if this is neither C++ nor Rust after all. */
static bool scan_piece(struct scan *scan)
{
    if (take(scan, "(anonymous namespace)::") || take_tag(scan) || scan_operator(scan))
        return true;
    if (scan->at == scan->name && *scan->at == '<')
        return scan_rust_type(scan);
    if (!scan->keeps_arguments && starts_with(scan->at, "::<")) { /* Rust's "parse::<u8>" */
        scan->at += strlen("::");
    } else if (starts_with(scan->at, "{unnamed type")) {
        keep(scan, strlen("{unnamed type"));
    } else if (take(scan, "decltype ")) {
        scan->at += bracketed_length(scan->at);
    } else if (take(scan, " ")) {
        scan->length = 0;
        scan->has_brackets = false;
    } else if (*scan->at == '<' || *scan->at == '(') {
        return scan_brackets(scan);
    } else {
        keep(scan, 1);
    }
    return true;
}

static const char *shorten(const char *name, bool keeps_arguments, struct name_room *room)
{
    struct scan scan = {.name = name, .at = name, .keeps_arguments = keeps_arguments, .room = room};
    if (!strpbrk(name, "<(["))
        return name;
    while (*scan.at)
        if (!scan_piece(&scan))
            return name;
    if (!scan.has_brackets || scan.length >= sizeof room->text)
        return name;
    room->text[scan.length] = '\0';
    return room->text;
}

const char *name_bare(const char *name, struct name_room *room)
{
    return shorten(name, false, room);
}

const char *name_with_arguments(const char *name, struct name_room *room)
{
    return shorten(name, true, room);
}

const char *name_short(const char *name, struct name_room *room)
{
    if (strlen(name) <= SHORT_LENGTH)
        return name;
    const char *shorter = name_with_arguments(name, room);
    return strlen(shorter) <= SHORT_LENGTH ? shorter : name_bare(name, room);
}
