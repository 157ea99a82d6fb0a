#include "model/overloads.h"

#include "base/text.h"
#include "model/short_name.h"

struct short_type {
    char text[256];
    size_t length;
};

const char *find_parameters(const char *name)
{
    const char *open = NULL;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (*at == '(' && depth++ == 0)
            open = at;
        else if (*at == ')')
            depth--;
        else if (*at == ':' && at[1] == ':' && depth == 0)
            open = NULL;
    }
    return open;
}

/* Up to the comma or parenthesis that ends it. */
static size_t parameter_length(const char *text)
{
    const char *at = text;
    for (int depth = 0; *at && (depth > 0 || (*at != ',' && *at != ')')); at++)
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    return (size_t)(at - text);
}

static bool is_word_character(char character)
{
    return character == '_' || is_digit(character) || (ascii_lower(character) >= 'a' && ascii_lower(character) <= 'z');
}

static void add(struct short_type *type, const char *text, size_t length)
{
    if (type->length + length + 1 >= sizeof type->text)
        return;
    if (type->length && is_word_character(type->text[type->length - 1]) && is_word_character(*text))
        type->text[type->length++] = ' ';
    memcpy(type->text + type->length, text, length);
    type->length += length;
}

/* People write std::string, and the demangler std::basic_string. */
static void add_word(struct short_type *type, const char *word, size_t length)
{
    size_t prefix = starts_with(word, "basic_") ? strlen("basic_") : 0;
    bool is_qualifier = (length == strlen("const") && starts_with(word, "const")) ||
                        (length == strlen("volatile") && starts_with(word, "volatile"));
    if (!is_qualifier && !starts_with(word + length, "::"))
        add(type, word + prefix, length - prefix);
}

/* Closing angle brackets are left out, so that a type with fewer template arguments is a prefix. */
static struct short_type shorten(const char *at, size_t length, bool keeps_arguments)
{
    struct short_type type = {0};
    const char *end = at + length;
    for (int depth = 0; at < end; at += length) {
        for (length = 0; at + length < end && is_word_character(at[length]);)
            length++;
        depth += (*at == '<') - (*at == '>');
        bool is_kept = depth == 0 || keeps_arguments;
        if (length && is_kept)
            add_word(&type, at, length);
        else if (*at == ':' && depth == 0)
            type.length = 0;
        else if (is_kept && !strchr(" &>:", *at))
            add(&type, at, 1);
        length += !length;
    }
    type.text[type.length] = '\0';
    return type;
}

static bool is_same_type(const char *parameter, const char *wanted)
{
    size_t wanted_length = parameter_length(wanted);
    bool has_arguments = memchr(wanted, '<', wanted_length);
    struct short_type own = shorten(parameter, parameter_length(parameter), has_arguments);
    struct short_type other = shorten(wanted, wanted_length, has_arguments);
    const char *rest = after_prefix(own.text, other.text);
    return rest && (!*rest || (has_arguments && (*rest == ',' || *rest == '<')));
}

/* Each starts at its opening parenthesis. */
static bool parameters_match(const char *own, const char *wanted)
{
    while (*own && *own != ')' && *wanted != ')') {
        own++;
        wanted += 1 + strspn(wanted + 1, " ");
        if (!*wanted || starts_with(wanted, "..."))
            return true;
        if (!is_same_type(own, wanted))
            return false;
        own += parameter_length(own);
        wanted += parameter_length(wanted);
        if (!*wanted)
            return true;
    }
    if (*wanted == ',')
        return starts_with(wanted + 1 + strspn(wanted + 1, " "), "...");
    return *own == ')' && *wanted == ')' && (!strstr(wanted, "const") || strstr(own, "const"));
}

static bool is_text(const char *text, const char *other, size_t other_length)
{
    return strncmp(text, other, other_length) == 0 && !text[other_length];
}

bool overload_matches(const char *name, const char *wanted)
{
    const char *wanted_list = find_parameters(wanted), *own_list = wanted_list ? find_parameters(name) : NULL;
    if (!own_list)
        return false;
    struct name_room room;
    size_t length = (size_t)(wanted_list - wanted);
    return (is_text(name_bare(name, &room), wanted, length) ||
            is_text(name_with_arguments(name, &room), wanted, length)) &&
           parameters_match(own_list, wanted_list);
}

bool append_short_signature(struct buffer *out, const char *name)
{
    struct name_room room;
    const char *at = find_parameters(name), *bare = name_bare(name, &room);
    if (!at || bare == name)
        return false;
    buffer_append_text(out, bare);
    for (; *at && *at != ')'; at += 1 + parameter_length(at + 1))
        buffer_printf(out, "%s%s", *at == '(' ? "(" : ", ", shorten(at + 1, parameter_length(at + 1), false).text);
    buffer_append_text(out, starts_with(at, ") const") ? ") const" : ")");
    return true;
}
