#include "cli/debug_files.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cli/debuginfod.h"
#include "cli/progress.h"
#include "symbols/file_search.h"

/* A stripped program has the build id of its debug file, and a folder may hold both. */
enum content {
    HAS_NOTHING,
    HAS_SYMBOLS,
    HAS_DWARF,
};

struct indexed_file {
    char *path;
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;
};

/* The best file so far with the wanted build id. */
struct choice {
    const uint8_t *build_id;
    size_t size;
    struct elf_file *best;
};

static enum content content_of(const struct elf_file *file)
{
    GElf_Shdr header;
    if (debug_info_size(file) || elf_file_section_named(file, ".debug_str", &header))
        return HAS_DWARF;
    bool has_symbols =
        elf_file_section_of_type(file, SHT_SYMTAB, &header) || elf_file_section_named(file, ".gnu_debugdata", &header);
    return has_symbols ? HAS_SYMBOLS : HAS_NOTHING;
}

/* Takes the file, which may be closed. Returns whether the search is over. */
static bool offer(struct choice *choice, struct elf_file *file)
{
    if (elf_file_has_build_id(file, choice->build_id, choice->size) && content_of(file) > content_of(choice->best)) {
        elf_file_close(choice->best);
        *choice->best = *file;
    } else {
        elf_file_close(file);
    }
    return content_of(choice->best) == HAS_DWARF;
}

static bool offer_path(struct choice *choice, const char *path)
{
    struct elf_file file = {0};
    elf_file_open(&file, path);
    return offer(choice, &file);
}

static bool offer_build_id_tree(struct choice *choice, const char *folder)
{
    struct elf_file file = {0};
    search_by_build_id(folder, choice->build_id, choice->size, &file);
    return offer(choice, &file);
}

static void index_file(struct debug_files *files, const char *path)
{
    struct elf_file file = {0};
    if (elf_file_open(&file, path) == 0 && file.build_id_size &&
        ARRAY_RESERVE(files->index, files->index_capacity, files->index_count + 1)) {
        struct indexed_file *indexed = &files->index[files->index_count];
        *indexed = (struct indexed_file){.path = strdup(path), .build_id_size = file.build_id_size};
        memcpy(indexed->build_id, file.build_id, file.build_id_size);
        files->index_count += indexed->path != NULL;
    }
    elf_file_close(&file);
}

static void index_folders(struct debug_files *files)
{
    files->is_indexed = true;
    FTS *walk = *files->folders ? fts_open(files->folders, FTS_LOGICAL, NULL) : NULL;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            progress_step("looking for debug files in %s", entry->fts_path);
        else if (entry->fts_info == FTS_F)
            index_file(files, entry->fts_path);
    }
    if (walk)
        fts_close(walk);
}

/* A large store of symbols is likely to be a .build-id tree, which needs no walk. */
static bool offer_folders(struct choice *choice, struct debug_files *files)
{
    for (char **folder = files->folders; *folder; folder++)
        if (offer_build_id_tree(choice, *folder))
            return true;
    if (!files->is_indexed)
        index_folders(files);
    for (size_t i = 0; i < files->index_count; i++) {
        const struct indexed_file *file = &files->index[i];
        if (file->build_id_size == choice->size && memcmp(file->build_id, choice->build_id, choice->size) == 0 &&
            offer_path(choice, file->path))
            return true;
    }
    return false;
}

static bool find(struct debug_store *store, const uint8_t *build_id, size_t size, struct elf_file *file)
{
    struct debug_files *files = (struct debug_files *)store;
    struct choice choice = {build_id, size, file};
    bool is_found = offer_folders(&choice, files);
    files->has_used_folders |= file->elf != NULL;
    if (is_found || offer_build_id_tree(&choice, SYSTEM_DEBUG_FOLDER))
        return true;
    char *downloaded = fetch_from_debuginfod(build_id, size);
    if (downloaded)
        offer_path(&choice, downloaded);
    free(downloaded);
    return file->elf != NULL;
}

struct debug_files debug_files_open(char **folders)
{
    return (struct debug_files){.store = {find}, .folders = folders};
}

void debug_files_close(struct debug_files *files)
{
    for (size_t i = 0; i < files->index_count; i++)
        free(files->index[i].path);
    free(files->index);
}
