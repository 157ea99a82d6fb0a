/* The library's own mathematical functions, which this program is linked with, against libm's. */
#include <dlfcn.h>
#include <math.h>

#include "base/array.h"
#include "runtime/random.h"
#include "tests/support/support.h"

static void *from_libm(const char *name)
{
    return dlsym(dlopen("libm.so.6", RTLD_NOW), name);
}

static void check_close(const char *name, double x, double ours, double theirs)
{
    bool is_close = ours == theirs || (isnan(ours) && isnan(theirs)) || fabs(ours - theirs) <= 2e-13 * fabs(theirs);
    ck_assert_msg(is_close, "%s(%.17g) is %.17g, not %.17g", name, x, ours, theirs);
}

static const double edges[] = {0, 1, -1, 0.5, -0.5, 2.5, 0.49999999999999994, 1e300, -1e300, INFINITY, -INFINITY, NAN};

static const struct {
    const char *name;
    double (*ours)(double);
} functions[] = {{"log", log},   {"exp", exp},     {"expm1", expm1}, {"sqrt", sqrt},
                 {"ceil", ceil}, {"floor", floor}, {"round", round}, {"trunc", trunc}};

START_TEST(one_argument)
{
    double (*ours)(double) = functions[_i].ours, (*theirs)(double) = (double (*)(double))from_libm(functions[_i].name);
    ck_assert(ours != theirs);
    uint64_t random = 1;
    for (size_t index = 0; index < 2000; index++) {
        double x = ldexp((double)(int64_t)random_next(&random), -54 - (int)(index % 50));
        x = index < ARRAY_LENGTH(edges) ? edges[index] : x;
        check_close(functions[_i].name, x, ours(x), theirs(x));
    }
}
END_TEST

START_TEST(two_arguments)
{
    double (*their_pow)(double, double) = (double (*)(double, double))from_libm("pow");
    for (int index = -40; index < 40; index++) {
        check_close("pow", index, pow(index / 3.0, 2), their_pow(index / 3.0, 2));
        check_close("pow", index, pow(1.7, index / 3.0), their_pow(1.7, index / 3.0));
    }
    ck_assert(fmin(1, 2) == 1 && fmin(NAN, 2) == 2 && fmin(1, NAN) == 1);
    ck_assert(fmax(1, 2) == 2 && fmax(NAN, 2) == 2 && fmax(1, NAN) == 1);
    ck_assert(llround(-2.5) == -3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("math");
    TCase *tests = add_case(suite, "math");
    tcase_add_loop_test(tests, one_argument, 0, ARRAY_LENGTH(functions));
    tcase_add_test(tests, two_arguments);
    return suite;
}
