/* Each function that we use is a hidden stub of the same name, which jumps to the private copy. */
#include "imports/libraries.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/error.h"
#include "imports/namespace.h"

/* To use another function, add it here. */
/* clang-format off */
#define EACH_IMPORT(X) \
    X(DW, dwarf_attr) \
    X(DW, dwarf_attr_integrate) \
    X(DW, dwarf_begin) \
    X(DW, dwarf_begin_elf) \
    X(DW, dwarf_child) \
    X(DW, dwarf_cu_die) \
    X(DW, dwarf_cu_getdwarf) \
    X(DW, dwarf_cu_info) \
    X(DW, dwarf_cuoffset) \
    X(DW, dwarf_end) \
    X(DW, dwarf_filesrc) \
    X(DW, dwarf_formref_die) \
    X(DW, dwarf_formstring) \
    X(DW, dwarf_formudata) \
    X(DW, dwarf_get_units) \
    X(DW, dwarf_getelf) \
    X(DW, dwarf_getsrc_die) \
    X(DW, dwarf_getsrcfiles) \
    X(DW, dwarf_getsrclines) \
    X(DW, dwarf_hasattr) \
    X(DW, dwarf_hasattr_integrate) \
    X(DW, dwarf_lineaddr) \
    X(DW, dwarf_linecol) \
    X(DW, dwarf_lineendsequence) \
    X(DW, dwarf_lineno) \
    X(DW, dwarf_linesrc) \
    X(DW, dwarf_new_oom_handler) \
    X(DW, dwarf_onesrcline) \
    X(DW, dwarf_ranges) \
    X(DW, dwarf_setalt) \
    X(DW, dwarf_siblingof) \
    X(DW, dwarf_srclang) \
    X(DW, dwarf_tag) \
    X(DW, dwelf_dwarf_gnu_debugaltlink) \
    X(DW, dwelf_elf_gnu_debuglink) \
    X(ELF, elf64_getphdr) \
    X(ELF, elf_begin) \
    X(ELF, elf_cntl) \
    X(ELF, elf_compress) \
    X(ELF, elf_end) \
    X(ELF, elf_getdata) \
    X(ELF, elf_getdata_rawchunk) \
    X(ELF, elf_getphdrnum) \
    X(ELF, elf_getscn) \
    X(ELF, elf_getshdrnum) \
    X(ELF, elf_getshdrstrndx) \
    X(ELF, elf_kind) \
    X(ELF, elf_memory) \
    X(ELF, elf_nextscn) \
    X(ELF, elf_rawfile) \
    X(ELF, elf_strptr) \
    X(ELF, elf_version) \
    X(ELF, gelf_getchdr) \
    X(ELF, gelf_getehdr) \
    X(ELF, gelf_getnote) \
    X(ELF, gelf_getphdr) \
    X(ELF, gelf_getrela) \
    X(ELF, gelf_getshdr) \
    X(ELF, gelf_getsym) \
    X(LZMA, lzma_code) \
    X(LZMA, lzma_end) \
    X(LZMA, lzma_stream_decoder) \
    X(ZLIB, crc32_z) \
    X(ZLIB, deflate) \
    X(ZLIB, deflateEnd) \
    X(ZLIB, deflateInit2_) \
    X(ZLIB, inflate) \
    X(ZLIB, inflateCopy) \
    X(ZLIB, inflateEnd) \
    X(ZLIB, inflateInit2_) \
    X(ZLIB, inflateReset)
/* clang-format on */

#if defined(__x86_64__)
#define JUMP_THROUGH(pointer) "endbr64; jmp *" pointer "(%rip)"
#elif defined(__aarch64__)
#define JUMP_THROUGH(pointer) "hint #34; adrp x16, " pointer "; ldr x16, [x16, :lo12:" pointer "]; br x16"
#endif

#define DEFINE_STUB(library, name)                                                                                    \
    __attribute__((used)) static _Atomic(void *) address_of_##name;                                                   \
    __asm__(".pushsection .text; .balign 16; .globl " #name "; .hidden " #name "; .type " #name ", %function\n" #name \
            ": .cfi_startproc; " JUMP_THROUGH("address_of_" #name) "; .cfi_endproc\n"                                 \
                                                                   ".size " #name ", . - " #name "; .popsection");
EACH_IMPORT(DEFINE_STUB)

enum library {
    ZLIB,
    LZMA,
    ELF,
    DW,
    LIBRARIES
};

static const char *const sonames[LIBRARIES] = {"libz.so.1", "liblzma.so.5", "libelf.so.1", "libdw.so.1"};

#define LIST_IMPORT(library, name) {library, #name, &address_of_##name},
static const struct import {
    enum library library;
    const char *name;
    _Atomic(void *) *address;
} imports[] = {EACH_IMPORT(LIST_IMPORT)};

static prof_status import_from(enum library library)
{
    void *handle = NULL;
    for (const struct import *import = imports; import < imports + ARRAY_LENGTH(imports); import++) {
        if (import->library != library)
            continue;
        prof_status status = handle ? PROF_OK : namespace_open(sonames[library], &handle);
        if (status != PROF_OK)
            return status;
        *import->address = dlsym(handle, import->name);
        if (!*import->address)
            return fail(PROF_ERR_UNAVAILABLE, "The installed %s is too old: %s", sonames[library], dlerror());
    }
    return PROF_OK;
}

/* Threads that race here store the same addresses. */
prof_status libraries_load(void)
{
    static atomic_bool are_loaded;
    if (are_loaded)
        return PROF_OK;
    struct dl_find_object self;
    if (_dl_find_object(&are_loaded, &self) == 0)
        namespace_adopt(self.dlfo_link_map);
    for (enum library library = 0; library < LIBRARIES; library++) {
        prof_status status = import_from(library);
        if (status != PROF_OK)
            return status;
    }
    are_loaded = true;
    return PROF_OK;
}
