#include "base/text.h"

#include "base/array.h"

bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (starts_with(text, prefixes[index]))
            return true;
    return false;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_ends_with(const char *path, const char *end, size_t end_length)
{
    size_t length = strlen(path);
    if (end_length == 0 || end_length > length || memcmp(path + length - end_length, end, end_length) != 0)
        return length == 0 && end_length == 0;
    return length == end_length || path[length - end_length - 1] == '/';
}

/* Whole steps, so that /library/app and /usr/libexec/app are the user's own. */
bool path_is_system_library(const char *path)
{
    const char *from_prefix = starts_with(path, "/usr/") ? path + strlen("/usr") : path;
    return starts_with(from_prefix, "/lib/") || starts_with(from_prefix, "/lib64/");
}

bool path_is_packaged(const char *path)
{
    static const char *const folders[] = {"/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/nix/store/", "/snap/"};
    static const char *const users_own[] = {"/usr/local/", "/usr/src/"};
    return starts_with_any(path, folders, ARRAY_LENGTH(folders)) &&
           !starts_with_any(path, users_own, ARRAY_LENGTH(users_own));
}
