"""Names and lines across the ways that programs are built, against binutils. Usage: test_builds.py DESCRIBE"""
import collections
import os
import pathlib
import platform
import random
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

DESCRIBE = os.path.abspath(sys.argv.pop(1))
FIXTURES = pathlib.Path(__file__).resolve().parent / "fixtures"
C_SOURCES = ["program.c", "other_unit.c"]
C_FUNCTIONS = {"main", "twin", "cloned", "with_cold_part", "in_other_unit", "from_header"}

Frame = collections.namedtuple("Frame", "name file start line inlined")
Symbol = collections.namedtuple("Symbol", "name address size")


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def symbols(program):
    rows = (line.split(maxsplit=3) for line in run("nm", "-S", "-C", "--defined-only", program).splitlines())
    return [Symbol(row[3], int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4 and row[2] in "tTwW"]


def stem(name):
    return name.split(".")[0]


def addresses_of(program, names=None):
    return sorted({symbol.address + offset for symbol in symbols(program) for offset in range(symbol.size)
                   if names is None or stem(symbol.name) in names})


def describe(program, addresses, kind="instruction"):
    """Each address's frames, the innermost first."""
    frames = collections.defaultdict(list)
    for row in run(DESCRIBE, program, input=" ".join(f"{address:x}" for address in addresses)).splitlines():
        row_kind, address, name, file, *numbers = row.split("\t")
        if row_kind == kind:
            frames[int(address, 16)].append(Frame(name, file, *map(int, numbers)))
    return frames


def notes(program, addresses):
    output = run(DESCRIBE, program, input=" ".join(f"{address:x}" for address in addresses))
    return "\n".join(row.split("\t")[2] for row in output.splitlines() if row.startswith("note\t"))


def addr2line(program, addresses):
    frames = {}
    output = run("addr2line", "-afiCp", "-e", program, input="\n".join(f"{address:x}" for address in addresses))
    for row in output.splitlines():
        address, name, line = re.match(r"(?:0x(\w+):| \(inlined by\)) (.*) at .*:(\d+|\?)", row).groups()
        if address:
            current = frames[int(address, 16)] = []
        current.append((stem(name), 0 if line == "?" else int(line)))
    return frames


def functions(frames):
    return {frame[:3] for stack in frames.values() for frame in stack}


def line_of(file, text):
    return next(number for number, line in enumerate((FIXTURES / file).read_text().splitlines(), 1) if text in line)


class Builds(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def enterContext(self, manager):  # Python 3.10 lacks it
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def build(self, command, sources=C_SOURCES, name="program"):
        paths = [os.path.relpath(FIXTURES / source, self.folder) for source in sources]
        run(*command.split(), *paths, "-o", name, cwd=self.folder)
        return str(self.folder / name)

    def check_c_functions(self, frames):
        """Each function is one function, however it is reached."""
        names = collections.Counter(name for name, _, _ in functions(frames))
        self.assertEqual({name: count for name, count in names.items() if count > 1}, {"twin": 2})
        for name, file, text in [("innermost", "program.c", "void innermost"), ("twin", "program.c", "int twin"),
                                 ("twin", "other_unit.c", "int twin"), ("from_header", "shared.h", "int from_header")]:
            self.assertIn((name, str(FIXTURES / file), line_of(file, text)), functions(frames))
        self.assertIn([("innermost", line_of("program.c", "value * 3"), True),
                       ("middle", line_of("program.c", "innermost(value +"), True),
                       ("twin", line_of("program.c", "middle(value)"), False)],
                      [[(frame.name, frame.line, frame.inlined) for frame in stack] for stack in frames.values()])

    def test_c_agrees_with_addr2line(self):
        for command in ["gcc -O0 -g", "gcc -O2 -g -fPIE -pie", "gcc -O2 -gdwarf-4 -fno-pie -no-pie -fuse-ld=gold",
                        "gcc -O2 -g -static", "gcc -O2 -g -gz -shared -fPIC -Wl,--build-id=none",
                        "gcc -O2 -g -ffunction-sections -Wl,--gc-sections -fuse-ld=lld",
                        "clang -O0 -gdwarf-4 -fno-pie -no-pie", "clang -O2 -gdwarf-4 -fuse-ld=lld"]:
            with self.subTest(command):
                program = self.build(command)
                addresses = addresses_of(program, C_FUNCTIONS)
                frames = describe(program, addresses)
                self.check_c_functions(frames)
                for address, expected in addr2line(program, addresses).items():
                    self.assertEqual([(frame.name, frame.line) for frame in frames[address]], expected, hex(address))
                entries = describe(program, addresses, "function")
                for address in addresses:
                    self.assertEqual([frame[:3] for frame in entries[address]], [frames[address][-1][:3]])

    def test_builds_that_addr2line_reads_only_in_part(self):
        for command in ["clang -O2 -gdwarf-5", "gcc -O2 -g -flto", "clang -O2 -g -flto=thin -fuse-ld=lld",
                        "gcc -O2 -g -gsplit-dwarf"]:
            with self.subTest(command):
                program = self.build(command)
                self.check_c_functions(describe(program, addresses_of(program, C_FUNCTIONS)))

    def test_line_tables_alone(self):
        program = self.build("clang -O2 -gline-tables-only")
        found = functions(describe(program, addresses_of(program, C_FUNCTIONS)))
        self.assertEqual([file for name, file, _ in found if name == "from_header"], [str(FIXTURES / "shared.h")])
        self.assertIn("innermost", [name for name, _, _ in found])

    def test_symbols_alone(self):
        for linker in ["bfd", "gold", "lld"]:
            with self.subTest(linker):
                program = self.build(f"gcc -O2 -freorder-blocks-and-partition -fuse-ld={linker}")
                self.assertTrue(any(re.match(r"cloned\.", symbol.name) for symbol in symbols(program)))
                found = functions(describe(program, addresses_of(program, C_FUNCTIONS | {"__internal_name"})))
                self.assertEqual(sorted(function[:2] for function in found), [
                    ("cloned", "program.c"), ("from_header", "other_unit.c"), ("in_other_unit", ""), ("main", ""),
                    ("public_name", ""), ("twin", "other_unit.c"), ("twin", "program.c"), ("with_cold_part", "")])

    def test_assembly_without_sizes(self):
        program = self.build("gcc -O2", C_SOURCES + ["labels.s"])
        address = int(re.search(r"(\w+) T bare_label", run("nm", program))[1], 16) + 1
        self.assertEqual(describe(program, [address])[address][0].name, "bare_label")

    def test_cpp(self):
        for command in ["g++ -O2 -g", "g++ -O0 -gdwarf-4", "g++ -O2 -g -flto", "clang++ -O2 -g"]:
            with self.subTest(command):
                program = self.build(command, ["classes.cpp"])
                frames = describe(program, addresses_of(program))
                for symbol in symbols(program):
                    self.assertEqual(frames[symbol.address][-1].name, symbol.name.split(" [clone")[0])
                names = [name for name, _, _ in functions(frames)]
                self.assertEqual(len(names), len(set(names)))
                self.assertLessEqual({"shapes::Circle::area() const", "shapes::Circle::scale(int)",
                                      "shapes::Circle::scale(double)", "int shapes::twice<int>(int)"}, set(names))
                self.assertEqual([name for name in names if "also_called" in name],
                                 ["shapes::(anonymous namespace)::also_called(int)"])
                self.assertTrue(any(name.startswith("shapes::(anonymous namespace)::only_inlined") for name in names))

    def test_inlined_lambdas_and_methods_are_told_apart(self):
        for command in ["g++ -O2 -g", "clang++ -O2 -g", "clang++ -O2 -gline-tables-only"]:
            with self.subTest(command):
                program = self.build(command, ["lambdas.cpp"])
                found = functions(describe(program, addresses_of(program, {"main"})))
                lambdas = {name: line for name, _, line in found if "operator()" in name}
                self.assertEqual(sorted(lambdas.values()), [line_of("lambdas.cpp", f"+ {n}0") for n in (1, 2, 3)])
                self.assertEqual(len({name for name, _, _ in found if "call<" in name}), 3)
                self.assertEqual(len({line for name, _, line in found if "size" in name}), 2)
                if "-g" in command.split():
                    self.assertEqual(len({name for name, _, _ in found if "::run" in name}), 3)

    def test_coroutines_and_openmp_regions_are_part_of_their_functions(self):
        for command in ["g++ -O2 -g", "g++ -O0 -g", "g++ -O2", "clang++ -O2 -g", "clang++ -O0 -g"]:
            with self.subTest(command):
                program = self.build(f"{command} -std=c++20 -fopenmp -shared -fPIC -nodefaultlibs", ["outlined.cpp"])
                rows = [row.split() for row in run("nm", "--defined-only", program).splitlines()]
                for pattern, name in [(r"8produceri", "producer(int)"), (r"8producerl", "producer(long)"),
                                      (r"^_Z6spreadi|omp_outlined", "spread(int)")]:
                    starts = [int(row[0], 16) for row in rows if row[1] in "tT" and re.search(pattern, row[2])]
                    self.assertGreater(len(starts), 1)
                    found = functions(describe(program, starts, "function"))
                    self.assertEqual([function[0] for function in found], [name])

    def names_of_symbols(self, mangled):
        source = "".join(f'void f{i}(void) __asm__("{name}"); void f{i}(void) {{}}\n' for i, name in enumerate(mangled))
        run("gcc", "-shared", "-xc", "-", "-o", "names.so", input=source, cwd=self.folder)
        library = str(self.folder / "names.so")
        rows = map(str.split, run("nm", "--defined-only", library).splitlines())
        addresses = {name: int(address, 16) for address, _, name in rows}
        frames = describe(library, [addresses[name] for name in mangled])
        return [frames[addresses[name]][0].name for name in mangled]

    def test_rust(self):
        expected = {
            "_ZN6engine4spin17h0123456789abcdefE.llvm.42": "engine::spin",
            "_ZN61_$LT$engine..cleanup..Mixer$LT$T$GT$$u20$as$u20$lib..Stir$GT$4stir17h8c1f0a7be2d94365E":
                "<engine::cleanup::Mixer<T> as lib::Stir>::stir",
            "_ZN6engine4spin28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE": "engine::spin::{{closure}}[hash cdef]",
            "_RNvCs1234_6engine4spin": "engine::spin",
            "_RINvCs1234_6engine5twicemEB2_": "engine::twice::<u32>",
            "_Reserved": "_Reserved",
        }
        self.assertEqual(self.names_of_symbols(list(expected)), list(expected.values()))

    def test_long_names(self):
        for count in [30, 900]:
            stages = [f"pipeline_stage_of_the_server_number_{number}" for number in range(count)]
            mangled = "_ZN8PipelineIJ" + "".join(f"{len(stage)}{stage}" for stage in stages) + "EE7processEv"
            self.assertEqual(self.names_of_symbols([mangled]), [f"Pipeline<{', '.join(stages)}>::process()"])

    def test_folded_functions_get_a_note_and_aliases_do_not(self):
        source = "void first(volatile int *p) { *p = 7; } void second(volatile int *p) { *p = 7; } int main(void) {}"
        for flags, is_folded in [("-g -fuse-ld=gold -Wl,--icf=all", True), ("-fuse-ld=lld -Wl,--icf=all", True),
                                 ("-g -fno-ipa-icf", False)]:
            with self.subTest(flags):
                run("gcc", "-O2", "-ffunction-sections", *flags.split(), "-xc", "-", input=source, cwd=self.folder)
                text = notes(str(self.folder / "a.out"), addresses_of(self.folder / "a.out", {"second"}))
                self.assertEqual(bool(re.search(r'"\w+" and "\w+" are the same code', text)), is_folded, text)
        program = self.build("gcc -O2 -g")
        self.assertEqual(notes(program, addresses_of(program, {"public_name"})), "")

    def test_mini_debug_info(self):
        """As Fedora makes it: only the functions that the dynamic symbols lack."""
        program = self.build("gcc -O2 -g -shared -fPIC")
        addresses = addresses_of(program, C_FUNCTIONS)
        local = [row.split()[2] for row in run("nm", "--defined-only", program).splitlines() if row.split()[1] == "t"]
        for command in [["objcopy", "--only-keep-debug", "program", "mini"],
                        ["objcopy", "-S", "-R", ".comment", *(f"--keep-symbol={name}" for name in local), "mini"],
                        ["xz", "mini"], ["strip", "program"],
                        ["objcopy", "--add-section", ".gnu_debugdata=mini.xz", "program"]]:
            run(*command, cwd=self.folder)
        self.assertEqual({name for name, _, _ in functions(describe(program, addresses))}, C_FUNCTIONS)
        os.truncate(self.folder / "mini.xz", 100)
        run("objcopy", "--update-section", ".gnu_debugdata=mini.xz", "program", cwd=self.folder)
        self.assertIn("is stripped", notes(program, addresses))

    def test_compressed_sections_give_what_plain_ones_do(self):
        """The large one has many units and pages, and is asked in an order that jumps among them."""
        small = self.build("g++ -O2 -gdwarf-4 -flto", ["classes.cpp"])
        for program in [small, str(shutil.copy(DESCRIBE, self.folder))]:
            addresses = addresses_of(program)
            addresses = random.Random(1).sample(addresses, min(len(addresses), 3000))
            plain = describe(program, addresses)
            run("objcopy", "--compress-debug-sections=zlib", program)
            self.assertEqual(describe(program, addresses), plain)

    def test_large_compressed_sections_are_never_unpacked_at_once(self):
        constants = ",".join(f"constant_number_{number}" for number in range(80_000))
        source = f"enum many {{{constants}}}; __attribute__((used)) static void big(enum many value) {{}}"
        (self.folder / "unit.c").write_text(source)
        run("gcc", "-g", "-c", "-fPIC", "unit.c", cwd=self.folder)
        run("gcc", "-shared", *["unit.o"] * 20, "-o", "large.so", cwd=self.folder)
        library = str(self.folder / "large.so")
        addresses, size = addresses_of(library, {"big"}), os.path.getsize(library)
        random.Random(1).shuffle(addresses)
        run("objcopy", "--compress-debug-sections=zlib", library)
        self.assertEqual(functions(describe(library, addresses)), {("big", str(self.folder / "unit.c"), 1)})
        freeing = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}  # or a sanitizer would keep what is freed
        peaks = [int(run(DESCRIBE, library, input=text, env=freeing).split()[-1]) * 1024
                 for text in ["", " ".join(f"{address:x}" for address in addresses)]]
        self.assertLess(peaks[1] - peaks[0], size / 2)

    def check_lines_or_reason(self, program, reason, version):
        addresses = addresses_of(program, C_FUNCTIONS)
        if tuple(map(int, run("pkg-config", "--modversion", "libdw").split("."))) >= version:
            self.check_c_functions(describe(program, addresses))
            self.assertEqual(notes(program, addresses), "")
        else:
            self.assertIn(reason, notes(program, addresses))
            self.assertNotIn("-g,", notes(program, addresses))

    def test_zstd(self):
        self.check_lines_or_reason(self.build("gcc -O2 -g -Wl,--compress-debug-sections=zstd"), "zstd", (0, 189))

    def test_dwarf_package(self):
        program = self.build("gcc -O2 -gdwarf-4 -gsplit-dwarf")
        parts = list(self.folder.glob("*.dwo"))
        run("llvm-dwp", *parts, "-o", "package", cwd=self.folder)
        for part in parts:
            part.unlink()
        self.assertIn(".dwo files were not found", notes(program, addresses_of(program, C_FUNCTIONS)))
        (self.folder / "package").rename(f"{program}.dwp")
        self.check_lines_or_reason(program, ".dwp package", (0, 191))

    def test_damaged_debug_information_gets_a_note(self):
        program = self.build("gcc -O2 -g -gz")
        addresses = addresses_of(program, C_FUNCTIONS)
        start = int(re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", run("readelf", "-SW", program))[1], 16)
        with open(program, "r+b") as file:
            file.seek(start + 26)
            file.write(b"\xff" * 8)
        self.assertIn("has damaged debug information", notes(program, addresses))
        self.assertEqual({name for name, _, _ in functions(describe(program, addresses))}, C_FUNCTIONS)

    def test_plt_stubs(self):
        commands = ["gcc -O2", "gcc -O2 -no-pie -fuse-ld=gold", "gcc -O2 -fuse-ld=lld"]
        if platform.machine() == "x86_64":
            commands.append("gcc -O2 -fcf-protection -Wl,-z,ibtplt")
        for command in commands:
            with self.subTest(command):
                self.check_stubs(self.build(command), "objdump")

    def check_stubs(self, program, objdump):
        stubs = {int(address, 16): name for address, name in
                 re.findall(r"^(\w+) <(\w+@plt)>:", run(objdump, "-d", program), re.MULTILINE)}
        self.assertIn("puts@plt", stubs.values())
        for offset in [0, 4]:
            frames = describe(program, [address + offset for address in stubs])
            self.assertEqual({address - offset: stack[0].name for address, stack in frames.items()}, stubs)

    def test_stripped_code_is_grouped_by_function_and_takes_no_neighbours_name(self):
        program = self.build("gcc -O2 -g -shared -fPIC")
        known = [symbol for symbol in symbols(program) if stem(symbol.name) in C_FUNCTIONS]
        run("strip", program)
        frames = describe(program, [symbol.address + symbol.size - 1 for symbol in known])
        for symbol in known:
            exported = symbol.name in ["main", "with_cold_part", "in_other_unit"]
            self.assertEqual(frames[symbol.address + symbol.size - 1][0].name,
                             symbol.name if exported else f"program+{symbol.address:#x}")

    def split_off_debug_file(self, program, debug_file):
        debug_file.parent.mkdir(exist_ok=True)
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)

    def test_debug_link(self):
        for build_id, place in [("sha1", "one.debug"), ("none", ".debug/two.debug")]:
            with self.subTest(build_id):
                program = self.build(f"gcc -O2 -g -Wl,--build-id={build_id}")
                addresses = addresses_of(program, C_FUNCTIONS)
                self.split_off_debug_file(program, self.folder / place)
                self.check_c_functions(describe(program, addresses))

                other = self.build(f"gcc -O1 -g -Wl,--build-id={build_id}", name="other")
                self.split_off_debug_file(other, self.folder / place)
                for name, _, _ in functions(describe(program, addresses)):
                    self.assertRegex(name, r"^program\+0x")

    def test_debug_information_shared_by_dwz(self):
        program = self.build("gcc -O2 -g")
        shutil.copy(program, self.folder / "copy")
        run("dwz", "-m", "shared.debug", "program", "copy", cwd=self.folder)
        addresses = addresses_of(program, C_FUNCTIONS)
        self.check_c_functions(describe(program, addresses))
        (self.folder / "shared.debug").unlink()
        self.assertEqual({name for name, _, _ in functions(describe(program, addresses))}, C_FUNCTIONS)
        self.assertIn("a file made by dwz", notes(program, addresses))

    def test_a_file_cut_short_gives_offsets(self):
        program = self.build("gcc -O2 -g")
        addresses = addresses_of(program, {"main"})
        os.truncate(program, os.path.getsize(program) // 2)
        for name, _, _ in functions(describe(program, addresses)):
            self.assertRegex(name, r"^program\+0x")


if __name__ == "__main__":
    unittest.main()
