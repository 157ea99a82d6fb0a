"""Debian's nginx and redis, unchanged and preloaded, under load on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from datetime import datetime, timezone
from pathlib import Path

from harness import PATIENCE, PRELOAD, PROF, AppCase, configure, files, times

PRELOADED = {"LD_PRELOAD": PRELOAD, "PROF_CONFIG": "app.conf"}
NOBODY = 65534


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def output(*command):
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def process_cpu_us(pid):
    """Of the program's own threads."""
    return sum(int((task / "schedstat").read_text().split()[0]) // 1000 for task in Path(f"/proc/{pid}/task").iterdir()
               if not (task / "comm").read_text().startswith("prof-"))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class ServerCase(AppCase):
    def assert_accounts_for(self, paths, cpu_us, function):
        """The profiles have the CPU time that the kernel counted, and nearly all of it under `function`."""
        found = times(*paths)
        self.assertAlmostEqual(found[""], cpu_us, delta=cpu_us / 20 + 20000)
        # On a busy machine a server runs mostly between ticks, where timers can't see it, and the profile says so.
        self.assertGreater(found[function], 0.9 * (found[""] - found["[unsampled]"]), found.most_common(20))
        self.assertGreater(found[function], 0.3 * found[""], found.most_common(20))
        return found


class Nginx(ServerCase):
    PAGE = "".join(f"line {number * number}\n" for number in range(4000))
    CONFIG = """
        daemon on; worker_processes 2; user nobody nogroup; pid nginx.pid; error_log error.log warn;
        events {{ }}
        http {{
            access_log off; gzip on; gzip_types text/plain; default_type text/plain;
            client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
            server {{ listen 127.0.0.1:{port} reuseport; root .; }}
        }}"""

    def start(self):
        os.chown(".", os.geteuid() or NOBODY, -1)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/page"
        Path("page").write_text(self.PAGE)
        config = self.CONFIG.format(port=port)
        Path("nginx.conf").write_text(config if os.geteuid() == 0 else config.replace("user nobody nogroup;", ""))
        nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        self.complete(["-p", os.getcwd(), "-c", "nginx.conf", "-e", "error.log"], nginx, **PRELOADED)
        self.until(lambda: os.path.exists("nginx.pid") and Path("nginx.pid").read_text())
        self.master = int(Path("nginx.pid").read_text())
        self.addCleanup(lambda: has_ended(self.master) or os.killpg(self.master, signal.SIGKILL))
        self.until(lambda: len(self.workers()) == 2)

    def workers(self):
        candidates = subprocess.run(["pgrep", "-P", str(self.master)], stdout=subprocess.PIPE).stdout.split()
        return set(map(int, candidates))

    def load(self):
        report = output("wrk", "-t1", "-c32", "-d1s", "--timeout=30s", "-H", "Accept-Encoding: gzip", self.url)
        self.assertNotRegex(report, "Socket errors|Non-2xx")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url) as response:
            self.assertEqual(response.read().decode(), self.PAGE)

    def stop(self):
        os.kill(self.master, signal.SIGQUIT)
        self.until(lambda: has_ended(self.master))
        self.assertEqual(Path("error.log").read_text(), "")

    def test_daemon_through_a_reload(self):
        configure("enable = true")
        self.start()
        self.load()
        used = {worker: process_cpu_us(worker) for worker in self.workers()}
        os.kill(self.master, signal.SIGHUP)
        self.until(lambda: len(self.workers()) == 2 and not self.workers() & set(used))
        self.load()
        used |= {worker: process_cpu_us(worker) for worker in self.workers()}
        self.stop()
        self.assertIn(f"nginx.{self.master}.pb.gz", files("*.pb.gz"))
        self.assertEqual((len(used), len(files("*.pb.gz"))), (4, 6))
        names = [f"nginx.{worker}.pb.gz" for worker in used]
        found = self.assert_accounts_for(names, sum(used.values()), "ngx_process_events_and_timers")
        self.assertGreater(found["deflate"], found[""] / 2)
        self.assertEqual({os.stat(name).st_uid for name in names}, {os.geteuid() or NOBODY})

    def test_edit_reaches_the_workers(self):
        configure("watch = true")
        self.start()
        self.load()
        self.assertEqual(files("*.pb.gz"), [])
        configure("watch = true, enable = true, interval = 250ms, output = nginx.%p.%n.pb.gz")
        before = {worker: process_cpu_us(worker) for worker in self.workers()}
        self.until(lambda: all(files(f"nginx.{worker}.*") for worker in before))
        self.load()
        used = sum(process_cpu_us(worker) - cpu_us for worker, cpu_us in before.items())
        self.stop()
        names = [name for worker in before for name in files(f"nginx.{worker}.*")]
        self.assertGreaterEqual(len(names), 6)
        self.assert_accounts_for(names, used, "ngx_process_events_and_timers")


class Redis(ServerCase):
    def start(self, **variables):
        self.port = free_port()
        server = self.launch(["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--logfile", "redis.log",
                              "--enable-debug-command", "local"], "redis-server", **variables)
        self.until(lambda: os.path.exists("redis.log") and "Ready to accept" in Path("redis.log").read_text())
        return server

    def ask(self, *command):
        return output("redis-cli", "-h", "127.0.0.1", "-p", self.port, *command).strip()

    def fill(self):
        self.ask("debug", "populate", 300000, "key", 100)
        output("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-q", "-n", 20000, "-t", "incr")

    def stop(self, server):
        os.kill(server.pid, signal.SIGTERM)
        self.assertEqual((server.finish(), server.errors), (0, ""))
        return Path("redis.log").rename("ended.log").read_text()

    def test_a_slow_command_is_found_and_explained(self):
        configure("enable = true, slow = 20ms, probe = call, output = redis.pb.gz")
        server = self.start(**PRELOADED)
        self.fill()
        before = datetime.now(timezone.utc)
        self.ask("debug", "sleep", 0.1)
        moment = [f"{time:%H:%M:%S.%f} UTC" for time in (before, datetime.now(timezone.utc))]
        self.stop(server)
        report = output(PROF, "report", "--from", moment[0], "--to", moment[1], "redis.pb.gz")
        self.assertRegex(report, r"call of call, number 20,0\d\d.*(\n.+)* waiting .*debugCommand")

    def test_background_save(self):
        plain = self.start()
        self.fill()
        digest = self.ask("debug", "digest")
        self.stop(plain)

        configure("enable = true")
        server = self.start(**PRELOADED)
        self.fill()
        self.ask("bgsave")
        output("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-q", "-n", 20000, "-t", "get")
        self.until(lambda: "Background saving terminated with success" in Path("redis.log").read_text())
        self.assertEqual(self.ask("debug", "digest"), digest)
        used = process_cpu_us(server.pid)
        saver = re.search(r"Background saving started by pid (\d+)", self.stop(server))[1]

        self.assertEqual(len(files("*.pb.gz")), 2)
        parent = self.assert_accounts_for(files(f"*.{server.pid}.pb.gz"), used, "aeMain")
        child = times(*files(f"*.{saver}.pb.gz"))
        self.assertGreater(child["rdbSaveRio"], 0.8 * child[""])
        self.assertEqual((parent["rdbSaveRio"], child["debugCommand"]), (0, 0))
        self.assertGreater(parent["debugCommand"], 0)

        restored = self.start()
        self.assertEqual(self.ask("debug", "digest"), digest)
        self.stop(restored)

    def test_probes_come_and_go_by_editing_the_config_file(self):
        """Debian's redis is stripped, but exports its functions."""
        def maps():
            return Path(f"/proc/{server.pid}/maps").read_text()

        def code():
            with open(f"/proc/{server.pid}/mem", "rb") as memory:
                return os.pread(memory.fileno(), end - start, start)

        def increment():
            output("redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-q", "-n", 2000, "-c", 4, "incr", "counter")

        configure("watch = true")
        server = self.start(**PRELOADED)
        start, end = (int(word, 16) for word in re.search(r"^(\w+)-(\w+) r-xp .*/redis-", maps(), re.M).groups())
        before, increments = code(), 0
        for text, is_probed in ("enable = true, probe = *, latency = true, metric = calls", True), ("", False):
            configure(f"watch = true, {text}")
            deadline = time.monotonic() + PATIENCE
            while (code() != before) != is_probed or re.search("rwxp .*/redis-", maps()):  # as it is patched
                self.assertLess(time.monotonic(), deadline)
                increment()
                increments += 2000
            increment()  # the recording resumes a moment after the last patch
            increments += 2000
            self.assertEqual(self.ask("-r", 10, "echo", "hello").split(), ["hello"] * 10)
        self.assertEqual(self.ask("get", "counter"), str(increments))
        self.stop(server)
        calls = output(PROF, "convert", *files("*.pb.gz"), "--format", "folded", "--output", "-")
        self.assertEqual(sum(map(int, re.findall(r";echoCommand (\d+)", calls))), 10)
