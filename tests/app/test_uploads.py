"""Uploads from real processes. Every test names a server that it has started itself."""

import base64
import os
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

from harness import (ERR_INVALID, ERR_IO, IS_SANITIZED, OK, PRELOAD, PROF, UNLINKED, AppCase, files, needs_plain_build,
                     needs_root)
from mock import Mock

SECRET = "s3cr3t/k#y"
CPU_TYPES = {"pyroscope": "cpu", "datadog": "cpu-time"}


class UploadCase(AppCase):
    def mock(self, *answers, **options):
        mock = Mock(*answers, **options)
        self.addCleanup(mock.close)
        return mock

    @staticmethod
    def settings(kind, url, **more):
        return {"PROF_ENABLE": "1", "PROF_UPLOAD": kind, "PROF_URL": url, "PROF_FORMAT": "folded",
                "PROF_OUTPUT": "kept.%p.folded", "CURL_CA_BUNDLE": ""} | more

    def upload(self, kind, mock, words="start first=20", errors=None, **more):
        return self.complete(words, errors=errors, **self.settings(kind, mock.url, **more))

    def assert_time_arrived(self, kind, uploads, program, function="first", **labels):
        truth = sum(map(int, program.said[function]))
        found = sum(each.profile.total(CPU_TYPES[kind], function, **labels) for each in uploads) / 1000
        self.assertAlmostEqual(found, truth, delta=15000 + truth / 5)


class Content(UploadCase):
    def test_periods_add_up_with_their_labels_and_leave_no_file(self):
        for kind in CPU_TYPES:
            mock = self.mock()
            program = self.upload(kind, mock, "start label=/search first=150 end second=100 control",
                                  PROF_INTERVAL="100ms", PROF_SERVICE="shop", PROF_ENV="prod", PROF_VERSION="1.2",
                                  PROF_TAGS="region:eu, tier=web")
            uploads = mock.uploads()
            self.assertGreaterEqual(len(uploads), 2)
            self.assert_time_arrived(kind, uploads, program, route="/search")
            self.assert_time_arrived(kind, uploads, program, "second")
            tags = {"service": "shop", "env": "prod", "version": "1.2", "region": "eu", "tier": "web"}
            self.assertLessEqual(tags.items(), uploads[0].tags.items())
            self.assertEqual(os.listdir(), [])

    def test_pyroscope_gets_each_kind_under_its_name(self):
        for clock, name in ("cpu", "process_cpu"), ("wall", "wall"):
            mock = self.mock()
            self.upload("pyroscope", mock, "start first=10 allocate", PROF_COLLECT="time,heap,locks", PROF_CLOCK=clock)
            uploads = mock.uploads()
            self.assertEqual([each.name for each in uploads if each.name != "memory"], [name, "mutex"])

    @needs_plain_build
    def test_the_heap_arrives(self):
        for kind, bytes_type in ("pyroscope", "alloc_space"), ("datadog", "alloc-space"):
            mock = self.mock()
            self.upload(kind, mock, "start allocate", PROF_COLLECT="time,heap,locks", PROF_HEAP_INTERVAL="1")
            self.assertEqual(sum(each.profile.total(bytes_type, "allocate") for each in mock.uploads()), 12345)

    def test_text_stays_text(self):
        odd = 'a "b"\\,{c=d}&e#\r\nX-Evil: 1\udcff'
        for kind, service, env, key in (
                ("pyroscope", "a__b____c_d__e___X-Evil__1___", 'a "b"\\__c=d_&e#  X-Evil: 1\ufffd', "label_9_x"),
                ("datadog", *['a "b"\\_{c=d}&e#  X-Evil: 1\ufffd'] * 2, "tag_9 x")):
            mock = self.mock()
            self.upload(kind, mock, PROF_SERVICE=odd, PROF_ENV=odd, PROF_TAGS="9 x:y:,long:" + "é" * 300)
            [upload] = mock.uploads()
            self.assertEqual((upload.tags["service"], upload.tags["env"]), (service, env))
            self.assertEqual(upload.tags[key], "y:" if kind == "pyroscope" else "y")
            self.assertEqual(upload.tags["long"], "é" * (300 if kind == "pyroscope" else 97))
            self.assertIsNone(upload.headers["X-Evil"])

    def test_a_service_among_the_tags_wins_over_the_programs_name(self):
        mock = self.mock()
        self.upload("pyroscope", mock, "start", PROF_TAGS="tier:web, service:shop", PROF_ENV="qa")
        self.assertIn("name=shop%7Benv%3Dqa%2Ctier%3Dweb%7D&", mock.bodies[0][0].query)

    def test_datadogs_variables_and_socket_outlast_the_environment(self):
        mock = self.mock(path="apm.socket")
        Path("app.conf").write_text("[prof]\nwatch = true\n")
        program = self.launch("start=app.conf forget_environment prompt", DD_TRACE_AGENT_URL=mock.url,
                              DD_SERVICE="cart", DD_TAGS="a:1 b:2", DD_PROFILING_UPLOAD_PERIOD="50ms",
                              DD_API_KEY="for-others", PROF_URL=mock.url)
        program.read_until("prompt")
        Path("app.conf").write_text("[prof]\nwatch = true\nenable = true\nupload = datadog\n")
        self.until(lambda: len(mock.bodies) >= 2)
        self.assertEqual((program.finish(), program.errors), (0, ""))
        one, two, *_ = mock.uploads()
        self.assertLessEqual({"service": "cart", "a": "1", "b": "2", "profile_seq": "0"}.items(), one.tags.items())
        self.assertEqual((two.tags["profile_seq"], two.tags["runtime-id"]), ("1", one.tags["runtime-id"]))
        self.assertIsNone(one.headers["DD-API-KEY"])

    def test_datadog_is_told_the_labels_and_the_external_environment(self):
        for given, sent in ("it-false,cn-shop", "it-false,cn-shop"), ("a\r\nX-Evil: 1", None):
            mock = self.mock()
            self.upload("datadog", mock, "start label=/search first=30 end", DD_EXTERNAL_ENV=given)
            [upload] = mock.uploads()
            named = set(upload.attributes) - {"stack_walk"}  # a sample may fall in a library's destructor
            self.assertEqual((named, upload.headers["Datadog-External-Env"]), ({"route"}, sent))

    def test_forked_workers_never_share_a_millisecond(self):
        mock = self.mock()
        # The mock may fall behind nine processes, which they are right to say.
        self.upload("pyroscope", mock, "start repeat=8 child nap=600 end end reap", PROF_INTERVAL="60ms",
                    errors=r"\A(prof: .*(more slowly than they are produced|work again).*\n)*\Z")
        self.assertGreater(len(mock.uploads()), 30)

    def test_without_upload_nothing_is_sent_or_loaded(self):
        mock = self.mock()
        for more in {"PROF_UPLOAD": "", "DD_PROFILING_ENABLED": "true"}, {"DD_PROFILING_ENABLED": "false"}:
            program = self.launch("start prompt", **self.settings("datadog", mock.url, **more))
            program.read_until("prompt")
            self.assertNotIn("libcurl", Path(f"/proc/{program.pid}/maps").read_text())
            self.assertEqual(program.finish(), 0)
            self.assertIn(f"kept.{program.pid}.folded", files())
        self.assertEqual(mock.arrivals, [])

    def test_a_flush_is_not_counted_twice(self):
        mock = self.mock()
        program = self.upload("pyroscope", mock, "start first=100 control=flush first=20")
        self.assertEqual(len(mock.uploads()), 1)
        self.assert_time_arrived("pyroscope", mock.uploads(), program)


class Secrets(UploadCase):
    def test_credentials_arrive_and_are_never_shown(self):
        Path("key").write_text(f"{SECRET}\n")
        basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
        for kind, login, more, header, value in (
                ("pyroscope", "", {"PROF_CREDENTIALS": f"me:{SECRET}"}, "Authorization", basic),
                ("pyroscope", "me:s3cr3t%2Fk%23y@", {}, "Authorization", basic),
                ("pyroscope", "", {"PROF_CREDENTIALS_FILE": "key"}, "Authorization", f"Bearer {SECRET}"),
                ("datadog", "", {"PROF_CREDENTIALS_FILE": "key"}, "DD-API-KEY", SECRET),
                ("datadog", "", {"DD_API_KEY": SECRET, "DD_PROFILING_AGENTLESS": "true"}, "DD-API-KEY", SECRET)):
            mock = self.mock(200, 403)
            variables = self.settings(kind, mock.url.replace("//", "//" + login), **more)
            self.complete("start", **variables)
            self.assertEqual(mock.uploads()[0].headers[header], value)
            shown = self.complete("start", errors=r"403 .*credentials.*: not for .*\(hidden\)", **variables).errors
            doctor = self.complete("doctor --config /dev/null", PROF, **variables)
            self.assertIn("with credentials", doctor.said["Uploads"][0])
            self.assertNotRegex(shown + str(doctor.said), f"s3cr3t|{basic[6:14]}|\x1b")

    def test_a_credentials_file_saved_on_windows(self):
        mock = self.mock()
        Path("key").write_bytes("me:word\r\n".encode("utf-8-sig"))
        self.upload("pyroscope", mock, "start", PROF_CREDENTIALS_FILE="key")
        for encoding in "utf-16", "utf-16-le", "utf-16-be":
            Path("key").write_bytes("token".encode(encoding))
            self.upload("pyroscope", mock, "start", "key.* may be UTF-16", PROF_CREDENTIALS_FILE="key")
        self.assertEqual([each.headers["Authorization"] for each in mock.uploads()],
                         ["Basic " + base64.b64encode(b"me:word").decode()])

    def test_mistakes_are_refused_at_the_start(self):
        mock = self.mock()
        for more, status, message in (
                ({"PROF_URL": mock.url.replace("//", f"//me:{SECRET}@")}, ERR_INVALID, "in a password"),
                ({"PROF_CREDENTIALS": "s3cr3t\r\nX-Evil"}, ERR_INVALID, "one word"),
                ({"PROF_CREDENTIALS_FILE": "none"}, ERR_IO, "/none.* No such file"),
                ({"PROF_TAGS": "alone"}, ERR_INVALID, "alone.* key:value"),
                ({"PROF_DIR": "/dev/null/x"}, ERR_IO, "/dev/null")):
            program = self.complete("start", errors=message, **self.settings("pyroscope", mock.url, **more))
            self.assertEqual(program.said["start"], [status])
            self.assertNotIn("s3cr3t", program.errors)
        self.assertEqual(mock.arrivals, [])

    def tls_mock(self, name):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=mock", "-addext", f"subjectAltName={name}", "-keyout", "key.pem",
                        "-out", "cert.pem"], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        return self.mock(tls=context)

    def test_certificates_are_verified(self):
        mock = self.tls_mock("IP:127.0.0.1")
        self.upload("pyroscope", mock, errors="certificate.*SSL_CERT_FILE")
        self.assertEqual((len(mock.arrivals), len(files())), (0, 1))
        self.upload("pyroscope", mock, SSL_CERT_FILE="cert.pem")
        self.assertEqual((len(mock.uploads()), files()), (2, []))
        misnamed = self.tls_mock("DNS:other.invalid")
        self.upload("pyroscope", misnamed, errors="subject name", SSL_CERT_FILE="cert.pem")
        self.assertEqual(misnamed.arrivals, [])

    def test_a_program_with_a_libcurl_of_its_own(self):
        mock = self.tls_mock("IP:127.0.0.1")
        self.upload("pyroscope", mock, "start use_curl first=10", SSL_CERT_FILE="cert.pem")
        self.upload("pyroscope", mock, "use_curl start use_curl control use_curl", SSL_CERT_FILE="cert.pem")
        # Its own OpenSSL is gone by the time of the last profile.
        self.upload("pyroscope", mock, "use_curl start first=10", SSL_CERT_FILE="cert.pem")
        self.assertEqual((len(mock.uploads()), files()), (3, []))

    def test_no_redirect_is_followed_and_no_proxy_used_for_this_machine(self):
        mock, proxy = self.mock(307), self.mock()
        self.upload("pyroscope", mock, errors=r"307 \(check the url\)", http_proxy=proxy.url, no_proxy="")
        self.assertEqual((len(mock.arrivals), proxy.arrivals), (1, []))


class Failures(UploadCase):
    def test_passing_failures_are_tried_again_with_backoff(self):
        mock = self.mock(503, "reset", 429, 200)
        self.upload("datadog", mock)
        self.assertEqual((len(mock.arrivals), len(mock.uploads()), files()), (4, 1, []))
        for tries, (before, after) in enumerate(zip(mock.arrivals, mock.arrivals[1:])):
            self.assertGreater(after - before, 0.04 * 2 ** tries)

    def test_what_cannot_be_sent_is_kept(self):
        for answer, tries, message in (("invalid", 1, "answered 422"), ("down", 4, "422.*unavailable"),
                                       (500, 4, "answered 500"), ("reset", 4, "reset|Empty")):
            mock = self.mock(answer)
            program = self.upload("pyroscope", mock, "start first=60", errors=message)
            self.assertEqual(len(mock.arrivals), tries)
            self.assert_holds(f"kept.{program.pid}.1.folded", program, "first")

    def test_a_refused_connection_keeps_files_within_keep(self):
        with socket.socket() as unheard:
            unheard.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
            self.complete("start nap=400", errors="Connection refused",
                          **self.settings("datadog", url, PROF_INTERVAL="10ms", PROF_KEEP="3"))
        self.assertEqual((len(files()), len(files(".prof-unsent-*/*"))), (3, 3))

    def test_a_cause_is_logged_once_and_so_is_the_recovery(self):
        mock = self.mock(400, 400, 400, 200)
        program = self.launch("start prompt", **self.settings("datadog", mock.url, PROF_INTERVAL="30ms"))
        self.until(lambda: mock.bodies)
        self.assertEqual(program.finish(), 0)
        self.assertRegex(program.errors, r"\Aprof: Can't upload .* 400.*\nprof: Uploads .* work again\n\Z")

    def test_a_server_that_never_answers(self):
        mocks = [self.mock("hold"), self.mock("hold")]
        programs = [self.launch("start first=300 prompt", **self.settings("pyroscope", mock.url, PROF_INTERVAL="50ms",
                                                                          PROF_KEEP="10000"))
                    for mock in mocks]
        for program in programs:
            program.read_until("prompt")
            self.until(lambda: files(f"kept.{program.pid}.*"))  # the queue is bounded
        began = time.monotonic()
        programs[0].process.terminate()
        programs[1].tell("control")
        self.assertEqual([program.finish() for program in programs], [-signal.SIGTERM, 0])
        self.assertLess(time.monotonic() - began, 5 + 2, "5 s, and room for a loaded machine")
        self.assertEqual(programs[1].said["stop"], [OK])
        for program in programs:
            self.assert_holds(files(f"kept.{program.pid}.*"), program, "first")

    def test_datadogs_timeout(self):
        mock = self.mock("hold")
        self.upload("datadog", mock, errors="timed out", DD_PROFILING_UPLOAD_TIMEOUT="50ms")
        self.assertEqual(len(files()), 1)


class Outages(UploadCase):
    def test_what_was_kept_is_sent_when_the_server_is_back(self):
        for kind, outage in ("pyroscope", "down"), ("datadog", 502):
            mock = self.mock(outage)
            program = self.launch("start first=100 prompt", **self.settings(kind, mock.url, PROF_INTERVAL="20ms"))
            program.read_until("prompt")
            self.until(lambda: len(files()) >= 10)
            mock.answers = [200]
            self.until(lambda: not os.listdir())
            self.assertEqual(program.finish(), 0)
            self.assert_time_arrived(kind, mock.uploads(), program)
        numbers = sorted(int(each.tags["profile_seq"]) for each in mock.uploads())
        self.assertEqual(numbers, list(range(len(numbers))))

    def test_later_processes_send_each_once_with_its_own_tags(self):
        mock = self.mock(403)
        earlier = self.upload("datadog", mock, "start first=60 nap=200", "403", PROF_INTERVAL="10ms", PROF_VERSION="1")
        kept = files()
        mock.answers = [200]
        self.upload("datadog", mock, PROF_SERVICE="another")
        self.assertEqual(files(), kept)
        later = [self.launch("start prompt", **self.settings("datadog", mock.url, PROF_INTERVAL="50ms"))
                 for _ in range(4)]
        self.until(lambda: not os.listdir())
        self.assertEqual([(each.finish(), each.errors) for each in later], [(0, "")] * 4)
        old = [each for each in mock.uploads() if each.tags.get("version") == "1"]
        self.assertEqual([each.tags["process_id"] for each in old], [str(earlier.pid)] * len(kept))
        self.assert_time_arrived("datadog", old, earlier)

    def test_requests_in_a_read_only_folder_are_left_alone(self):
        mock = self.mock(401)
        self.upload("datadog", mock, "start", "401")
        [entries] = map(Path, files(".prof-unsent-*"))
        mock.answers = [200]
        for mode, total in (0o500, 1), (0o700, 3):
            entries.chmod(mode)
            self.upload("datadog", mock, "start")
            self.assertEqual(len(mock.uploads()), total)

    def test_a_run_that_replaces_an_unsent_profile_says_so(self):
        mock = self.mock(401)
        first, second = (self.upload("datadog", mock, "start", "401", PROF_OUTPUT="job.folded") for _ in range(2))
        self.assertEqual(files(), ["job.folded"])
        self.assertNotIn("being lost", first.errors)
        self.assertRegex(second.errors, "being lost.*%n in output")

    def test_an_unsent_profile_that_was_restored_with_a_new_time_is_not_dropped_in_silence(self):
        mock = self.mock(401, 200)
        self.upload("datadog", mock, "start", "401")
        [kept] = files()
        os.utime(kept, (0, time.time() + 5))
        self.upload("datadog", mock, "start", "being lost")
        self.assertEqual((len(mock.uploads()), files()), (1, [kept]))

    def test_a_request_that_is_too_large_does_not_stop_the_others(self):
        mock = self.mock(401)
        self.upload("pyroscope", mock, errors="401", PROF_COLLECT="time,heap,locks")
        [kept] = files()
        mock.answers = [200, 413, 200]
        self.upload("pyroscope", mock, errors=f"{kept}.* stays on disk.*413")
        self.assertEqual([each.name for each in mock.uploads()], ["process_cpu", "memory", "mutex"])
        self.assertEqual((files(), files(".prof-unsent-*")), ([kept], []))

    def test_the_loss_of_unsent_profiles_to_keep_is_logged_once(self):
        mock = self.mock(401)
        program = self.launch("start prompt", **self.settings("datadog", mock.url, PROF_INTERVAL="10ms", PROF_KEEP="2"))
        self.until(lambda: len(mock.arrivals) >= 6 and "being lost" in program.errors)
        self.assertEqual(program.finish(), 0)
        self.assertEqual(program.errors.count("A higher keep"), 1, program.errors)

    def test_only_the_missing_requests_are_sent_and_never_a_flush(self):
        mock = self.mock(200, 401)
        self.upload("pyroscope", mock, errors="401", PROF_COLLECT="time,heap,locks")
        mock.answers = [200, 200, 503]
        self.upload("pyroscope", mock)
        mock.answers = [200]
        flusher = self.upload("pyroscope", mock, "start first=10 control=flush")
        self.assertEqual([each.name for each in mock.uploads()],
                         ["process_cpu", "process_cpu", "memory", "process_cpu", "mutex"])
        self.assertEqual(files(), [f"kept.{flusher.pid}.1.folded"])

    def test_what_can_never_be_sent_stays_and_is_named(self):
        for damage, answers, message in (False, [200, "invalid"], "ingestion window"), (True, [200], "empty"):
            mock = self.mock(401)
            kept = f"kept.{self.upload('pyroscope', mock, errors='401').pid}.1.folded"
            if damage:
                os.truncate(*files(".prof-unsent-*/*"), 0)
            mock.answers = answers
            self.upload("pyroscope", mock, errors=f"{kept}.* stays on disk, and will not be sent: .*{message}")
            self.assertEqual((len(mock.uploads()), kept in files(), files(".prof-unsent-*")), (1, True, []))

    def test_a_folder_that_others_can_write_is_not_trusted(self):
        mock = self.mock(401, 200)
        self.upload("datadog", mock, errors="401")
        os.chmod(*files(".prof-unsent-*"), 0o777)
        self.upload("datadog", mock)
        self.assertEqual((len(mock.uploads()), len(files())), (1, 1))


class Harmless(UploadCase):
    def test_the_program_can_neither_see_nor_close_the_socket(self):
        mock = self.mock("hold")
        program = self.launch("start prompt", **self.settings("datadog", mock.url, PROF_INTERVAL="200ms"))
        self.until(lambda: mock.arrivals)
        self.assertEqual([link for link in Path(f"/proc/{program.pid}/fd").glob("*") if link.is_socket()], [])
        program.tell("reuse_files")
        mock.released.set()
        program.tell("control check_files")
        self.assertEqual((program.finish(), program.errors, files()), (0, "", []))
        numbers = [int(each.tags["profile_seq"]) for each in mock.uploads()]
        self.assertEqual(numbers, list(range(len(numbers))))

    def test_children_upload_their_own_and_not_their_parents_queue(self):
        mock = self.mock("hold", 200)
        program = self.launch("start first=60 prompt", **self.settings("datadog", mock.url, PROF_INTERVAL="150ms"))
        self.until(lambda: mock.arrivals)
        program.tell("repeat=3 child second=50 end end reap")
        mock.released.set()
        self.assertEqual((program.finish(), program.said["child"]), (0, ["0"] * 3))
        # Under a sanitizer a fork stops our threads, so the held request may be cut short and sent again.
        uploads = mock.uploads(may_repeat=IS_SANITIZED)
        self.assertEqual(len({each.tags["runtime-id"] for each in uploads}), 4)
        children = [each for each in uploads if each.tags["process_id"] != str(program.pid)]
        self.assertEqual(sum(each.profile.total("cpu-time", "first") for each in children), 0)
        self.assertAlmostEqual(sum(each.profile.total("cpu-time") for each in children) / 1000,
                               sum(map(int, program.said["second"])), delta=30000)

    def test_a_change_of_user_waits_for_an_answer_that_is_due_but_not_for_ever(self):
        mock, began = self.mock("hold", 200), time.monotonic()
        program = self.launch("start prompt", **self.settings("datadog", mock.url, PROF_INTERVAL="50ms",
                                                              DD_PROFILING_UPLOAD_TIMEOUT="1h"))
        self.until(lambda: mock.requests)
        program.tell("keep_user")
        self.assertGreaterEqual(time.monotonic() - began, 0.5)
        self.assertEqual(program.finish(), 0)

    def test_an_exec_waits_for_the_queue(self):
        mock = self.mock()
        program = self.upload("datadog", mock, "start first=100 become end", PROF_INTERVAL="1h")
        self.assert_time_arrived("datadog", mock.uploads(), program)

    @needs_root
    def test_after_dropping_privileges_with_nowhere_to_write(self):
        mock = self.mock()
        Path("key").write_text("key")
        variables = self.settings("datadog", mock.url, PROF_OUTPUT="", PROF_CREDENTIALS_FILE="key",
                                  PROF_INTERVAL="20ms")
        self.complete("start nap=50 drop_privileges first=30", **variables)
        self.assertGreater(mock.uploads()[-1].tags["profile_seq"], "0")
        self.complete("move=/ drop_privileges start", errors="will be lost, unless dir",
                      **variables | {"PROF_CREDENTIALS_FILE": "", "PROF_SERVICE": "homeless"})
        self.assertEqual(mock.uploads()[-1].tags["service"], "homeless")

    @needs_plain_build
    def test_from_the_preload_library(self):
        mock = self.mock()
        program = self.complete("first=100", UNLINKED, LD_PRELOAD=PRELOAD, **self.settings("pyroscope", mock.url))
        self.assert_time_arrived("pyroscope", mock.uploads(), program)
