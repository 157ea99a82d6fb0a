/* Formats that people bring and that we don't read, each with the way to one that we do. */
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/readers/readers.h"
#include "formats/readers/text_file.h"

#define OPENING_BYTES 4096 /* where marks are looked for */

#define UNPACK(tool) "Unpack it first, as with: " tool " FILE | prof report -"
#define FROM_PERF "Give the output of `perf script` for its perf.data"
#define GO_PPROF "Convert it with: go tool pprof -proto PROGRAM FILE > out.pb.gz"
#define TO_UTF8(encoding) "Convert it with: iconv -f " encoding " -t UTF-8"
#define OUR_HEAP "It has no converter. To profile the heap, use: prof run --collect heap -- PROGRAM"

/* The file starts with `start`, and its opening holds `mark`. The first that fits is taken. */
static const struct known_format {
    const char *start, *mark, *what, *cure;
} known_formats[] = {
    {"PERFILE2", "", "perf's own perf.data", "Convert it with: perf script -i FILE | prof report -"},
    {"2ELIFREP", "", "perf's own perf.data", "Convert it with: perf script -i FILE | prof report -"},
    {"#", "# Total Lost Samples: ", "the output of perf report", FROM_PERF},
    {"gmon\1", "", "gprof's gmon.out", "It has no stacks, and no converter. Use: prof run -- PROGRAM"},
    {"Flat profile:", "", "the output of gprof", "It has no stacks, and no converter. Use: prof run -- PROGRAM"},
    {"FLR", "jdk.", "a Java Flight Recorder file",
     "Convert it with async-profiler's: jfrconv -o collapsed FILE out.folded"},
    {"heap_v2/", "", "a heap dump of jemalloc", "Convert it with: jeprof --collapsed PROGRAM FILE > out.folded"},
    {"--- contention:", "", "a lock profile in pprof's old text form", GO_PPROF},
    {"--- mutex:", "", "a lock profile in pprof's old text form", GO_PPROF},
    {"goroutine profile:", "", "a goroutine profile in pprof's old text form", GO_PPROF},
    {"v ", "\nI ", "heaptrack's data", "Convert it with: heaptrack_print -f FILE -F out.folded"},
    {"desc:", "time_unit:", "the output of massif", OUR_HEAP},
    {"{", "\"dhatFileVersion\"", "the output of DHAT", OUR_HEAP},
    {"Attaching ", " probe", "the output of bpftrace", "Convert it with FlameGraph's stackcollapse-bpftrace.pl"},
    {"@[", "", "the output of bpftrace", "Convert it with FlameGraph's stackcollapse-bpftrace.pl"},
    {"{", "\"callFrame\"", "a .cpuprofile of V8",
     "Run node with --perf-basic-prof under perf record -g, and give the output of `perf script`"},
    {"{", "speedscope.app", "speedscope's JSON",
     "Have its profiler write folded stacks, as py-spy's --format raw does"},
    {"{", "\"preprocessedProfileVersion\"", "a profile of the Firefox Profiler", FROM_PERF},
    {"{", "\"traceEvents\"", "a trace in Chrome's JSON format", "Open it in Perfetto; it holds events, not a profile"},
    {"{", "\"benchmarks\"", "the results of benchmarks", "Give two such files to `prof compare`"},
    {"{", "\"num_cpus\"", "the results of benchmarks", "Give two such files to `prof compare`"},
    {"{\"", "", "JSON of an unknown kind", "Have its tool write pprof, callgrind or folded stacks"},
    {"<?xml", "<svg", "a picture in SVG", "If it is a flame graph, give the folded stacks that it was drawn from"},
    {"\177ELF", "", "a program, library or core file", "To profile a program, use: prof run -- PROGRAM"},
    {"version https://git-lfs", "", "a pointer of Git LFS", "Fetch the file with: git lfs pull"},
    {"\x28\xb5\x2f\xfd", "", "packed with zstd",
     UNPACK("zstd -dc") ". For heaptrack's data, use: heaptrack_print -f FILE -F out.folded"},
    {"\3757zXZ", "", "packed with xz", UNPACK("xz -dc")},
    {"BZh", "1AY&SY", "packed with bzip2", UNPACK("bzip2 -dc")},
    {"\x04\x22\x4d\x18", "", "packed with LZ4", UNPACK("lz4 -dc")},
    {"PK\3\4", "", "a zip archive", UNPACK("unzip -p")},
    {"\x1f\x8b", "", "packed with gzip twice", UNPACK("gzip -dc")},
    {"\xff\xfe", "", "text in UTF-16 or UTF-32, not UTF-8", TO_UTF8("UTF-16")},
    {"\xfe\xff", "", "text in UTF-16, not UTF-8", TO_UTF8("UTF-16")},
};

/* Without a byte-order mark, ASCII in UTF-16 shows by the zero in every other byte. */
static bool is_bare_utf16(struct word opening, size_t zero)
{
    for (size_t i = 0; i + 1 < opening.length && i < 16; i += 2)
        if (opening.start[i + zero] != '\0' || opening.start[i + 1 - zero] < '\t')
            return false;
    return opening.length >= 6;
}

prof_status refuse_known_format(const void *bytes, size_t size, const char *name)
{
    struct word opening = {bytes, size < OPENING_BYTES ? size : OPENING_BYTES};
    for (size_t zero = 0; zero < 2; zero++)
        if (is_bare_utf16(opening, zero))
            return fail(PROF_ERR_INVALID, "%s is text in UTF-16, not UTF-8. " TO_UTF8("UTF-16%s"), name,
                        zero ? "LE" : "BE");
    take_prefix(&opening, BYTE_ORDER_MARK);
    for (const struct known_format *known = known_formats; known < known_formats + ARRAY_LENGTH(known_formats); known++)
        if (word_starts_with(opening, known->start) &&
            memmem(opening.start, opening.length, known->mark, strlen(known->mark)))
            return fail(PROF_ERR_INVALID, "%s is %s, which prof does not read. %s", name, known->what, known->cure);
    return PROF_OK;
}
