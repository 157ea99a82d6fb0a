/* Every benchmark macro, as C and as C++. With SECOND_FILE, it is another file of the same program. */
#include <prof_test.h>

#ifdef SECOND_FILE

PROF_BENCH(SECOND_FILE)
{
    double input = 1.5;
    PROF_KEEP(&input);
    PROF_BENCH_LOOP {
        PROF_KEEP(1 / (1 + 1 / (1 + 1 / (1 + 1 / (1 + 1 / input)))));
    }
}

#else

#ifdef __cplusplus
#include <memory>
#include <string>
#endif

struct record {
    unsigned flag : 3;
    char text[100];
};

static unsigned calls;

static void count_call(void)
{
    calls++;
}

PROF_BENCH(kinds, 1, 2)
{
    static struct record record;
    const long double wide = 1;
    volatile int shaky = 0;
    prof_bench_set_items(prof_bench_size());
    prof_bench_set_bytes(1);
    PROF_BENCH_LOOP {
        PROF_BENCH_UNTIMED {
            calls = 0;
        }
        PROF_KEEP(count_call());
        PROF_KEEP(calls++);
        if (calls != 2)
            prof_bench_fail("An expression was not evaluated once");
        PROF_KEEP(record);
        PROF_KEEP(record.flag);
        PROF_KEEP(record.text);
        PROF_KEEP(wide);
        PROF_KEEP(shaky);
        PROF_KEEP("text");
#ifdef __cplusplus
        PROF_KEEP(std::string(100, 'x'));
        PROF_KEEP(std::make_shared<std::pair<int, int>>(1, 2));
#endif
    }
}

bool is_measured(void);
bool is_measured(void)
{
    prof_bench_stats stats;
    PROF_BENCH_LOOP_INTO(&stats)
        count_call();
    return stats.status == PROF_OK;
}

PROF_BENCH_MAIN()

#endif
