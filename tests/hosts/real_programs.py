"""The programs that compare.py runs. Each must behave the same on every run, and reach nothing outside its folder."""

from dataclasses import dataclass


@dataclass
class Host:
    name: str
    needs: str  # a command
    script: str  # for bash, in an empty folder; $PROGRAMS is programs/
    leaves: str = ""  # the start of the name of a profile that must be written
    build: str = ":"  # runs once, unprofiled, in $BUILT
    flags: tuple = ()  # for prof run
    is_quick: bool = False
    lists_descriptors: bool = False  # so it sees the high one that engine=perf has to keep in the program's table


def cpython(name, tests, flags=(), **more):
    return Host(f"cpython-{name}", "/usr/bin/python3", f"/usr/bin/python3 $PROGRAMS/regression.py {tests}", "python3",
                flags=flags, **more)


def stressors(name, counts, is_quick=False):
    """Only stressors that stay inside their own processes. Each does a fixed number of operations."""
    return Host(f"stress-{name}", "stress-ng", f"bash $PROGRAMS/stress.sh {counts}", "stress-ng", is_quick=is_quick)


def script(name, command, file, is_quick=False):
    interpreter = command.split()[0]
    return Host(name, interpreter, f"{command} $PROGRAMS/{file}", interpreter, is_quick=is_quick)


# Hundreds of brief children would spend the time on writing their profiles. They are still sampled.
ONLY_LONG_PROCESSES = ("--min-duration", "300ms")
DATA = "seq 400000 >data; "

HOSTS = [
    cpython("signals", "test_signal test_threadsignals", ONLY_LONG_PROCESSES),
    cpython("subprocesses", "test_subprocess.POSIXProcessTestCase test_fork1 test_wait4 test_pty", ONLY_LONG_PROCESSES,
            lists_descriptors=True),
    cpython("threads", "test_thread test_threading", ONLY_LONG_PROCESSES),
    cpython("descriptors", "test_posix test_fcntl test_fileio test_file_eintr test_poll test_select test_resource "
            "test_os.FDInheritanceTests test_os.TestInvalidFD test_os.ExecTests", ONLY_LONG_PROCESSES),

    stressors("signals", "signal=20000 sigq=20000 sigrt=2000 sigfd=5000 sigpending=20000 sigsuspend=2000 sigsegv=5000 "
              "sigfpe=5000 sigtrap=5000 sigpipe=20 signest=2000 itimer=100 timer=2000 timerfd=200", is_quick=True),
    stressors("stacks", "context=300 longjmp=300 funccall=300 stackmmap=3 bad-altstack=30"),
    stressors("threads", "pthread=300 futex=3000 sem=100 nanosleep=300 fork=20 vfork=20 exit-group=5"),
    stressors("resources", "dup=30 pipe=20000 poll=20 eventfd=5000 malloc=20000 mprotect=500 dynlib=10 rlimit=3 "
              "seccomp=10"),

    script("bash", "bash", "descriptors.sh", is_quick=True),
    script("dash", "dash", "descriptors.sh", is_quick=True),
    script("zsh", "zsh", "descriptors.sh"),
    script("busybox", "busybox sh", "descriptors.sh"),
    script("perl", "perl", "signals.pl", is_quick=True),
    Host("wrappers", "strace", "bash $PROGRAMS/wrappers.sh", "unshare", lists_descriptors=True),
    Host("limits", "sort", DATA + "ulimit -v 60000 -n 16; sort -r -S 8M --parallel=1 data >sorted", "sort",
         is_quick=True),
    Host("make", "make", "echo 'int main(void) { return 0; }' | tee a.c >b.c; make -s -j2 a b; ./a", "make"),
    Host("git", "git", DATA + "export GIT_{AUTHOR,COMMITTER}_DATE=2020-01-01T00:00Z; git init -q -b main; git add .; "
         "git -c user.name=a -c user.email=a@example.org commit -qm a; git gc -q; git log --stat; rm -rf .git", "git"),
    Host("compressors", "zstd", DATA + "zstd -q -T2 -9 -k data; pigz -n -p2 -k data; xz -T2 -1 --block-size=1M -k data",
         "zstd", is_quick=True),
    Host("sqlite", "sqlite3", "sqlite3 db 'pragma journal_mode=wal; create table t as select value, hex(value) h "
         "from generate_series(1, 200000); create index i on t(h); select sum(length(h)) from t'", "sqlite3"),

    # These close a seccomp sandbox, change their user, or become daemons.
    Host("man", "man", "printf '.TH A 1\\n.SH NAME\\na \\\\- b\\n' >a.1; gzip -n a.1; man -l a.1.gz", "man",
         is_quick=True),
    Host("sandbox", "cc", "$BUILT/sandbox strict; $BUILT/sandbox filter; $BUILT/sandbox all-threads", "sandbox",
         build="cc -O1 $PROGRAMS/sandbox.c -o sandbox", is_quick=True),
    Host("nginx", "nginx", "bash $PROGRAMS/nginx.sh", "nginx"),
    Host("redis", "redis-server", "bash $PROGRAMS/redis.sh", "redis-server"),

    # These have stacks, signal handlers or threads of their own.
    Host("go", "go", "$BUILT/goroutines", build="go build -ldflags=-linkmode=external $PROGRAMS/goroutines.go"),
    Host("go-library", "go", "$BUILT/calls_go", "calls_go",
         build="go build -buildmode=c-shared -o libgo.so $PROGRAMS/goroutines.go; "
         "echo 'void Work(void); int main(void) { Work(); }' | cc -xc - -o calls_go -L. -lgo -Wl,-rpath,$PWD"),
    Host("ocaml", "ocamlopt", "$BUILT/fibres", "fibres",
         build="cp $PROGRAMS/fibres.ml .; ocamlopt fibres.ml -o fibres"),
    Host("java", "javac", "java -XX:-UsePerfData -Xshare:auto -cp $BUILT Threads", "java",
         build="javac -d . $PROGRAMS/Threads.java"),
    script("node", "node", "workers.cjs"),
    script("ruby", "ruby", "fibres.rb", is_quick=True),
    script("luajit", "luajit", "coroutines.lua", is_quick=True),
    Host("php", "php", "php $PROGRAMS/fibres.php || echo ended with $?", "php"),
    script("sbcl", "sbcl --script", "threads.lisp"),
    script("guile", "guile --no-auto-compile -s", "threads.scm"),
]
