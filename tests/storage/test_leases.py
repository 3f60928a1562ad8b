"""Two runs at once, dead runs and failing services, on a disk and on S3."""

import http.client
import http.server
import json
import subprocess
import sys
import threading
import time
import uuid
from types import SimpleNamespace

import pandas as pd
import pytest
import s3fs
from corpora import themed
from nights import Project, ran
from services import HOST, free_port, moto_s3, until

import semspace as ss
from semspace.storage import history, leases
from semspace.storage.errors import StoreBusyError
from semspace.storage.store import store_root
from semspace.storage.transaction import holding, transaction


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with moto_s3(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture
def bucket(server, monkeypatch):
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    yield f"s3://bucket/{uuid.uuid4().hex}"
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture(params=["store", "bucket"])
def place(request):
    path = str(request.getfixturevalue(request.param))
    ss.ingest(path, ["the first text"])
    return path


def test_s3_holds_the_inputs_and_the_store(bucket, store, server):
    documents, inputs = themed(), store_root(f"{bucket}-in")
    inputs.write("a/1.parquet", documents[:100].to_parquet())
    inputs.write("2.csv", documents[100:].to_csv(index=False).encode())
    inputs.write("_SUCCESS", b"")
    results = []
    for path in (bucket, store):
        corpus = ss.ingest(path, str(inputs))
        for model in (ss.LSA(4), ss.WordSpace(3)):
            corpus.fit(model)
        results.append(corpus.search("sky1"))
        assert ss.ingest(path, str(inputs)).info()["version"] == 3
    pd.testing.assert_frame_equal(*results)
    assert ss.gc(bucket, keep_days=0)["removed_versions"] == [1, 2]
    root = store_root(bucket)
    assert ss.open(bucket).verify() == len((root / "data").sizes())
    content = b"".join(root.read(key).tobytes() for key in root.sizes())
    assert server["AWS_SECRET_ACCESS_KEY"].encode() not in content
    assert len(ss.ingest(f"{bucket}-2", f"{inputs}/*.csv")) == 140


def test_a_workflow_keeps_its_records_on_s3(bucket, server, tmp_path):
    project = Project(tmp_path)
    project.declare("[spaces.bm25]", f'store = "{bucket}"\ninputs = "exports"\n')
    for _ in range(2):
        ss.run(project.file)
    runs = store_root(bucket) / "runs"
    texts = [runs.read(name).tobytes().decode() for name in runs.names() if name != "ledger"]
    assert [ran(json.loads(text)) for text in texts] == [["ingest", "spaces.bm25"], []]
    assert server["AWS_SECRET_ACCESS_KEY"] not in "".join(texts)


def test_listings_go_past_a_thousand_keys(bucket):
    root, keys = store_root(bucket), [f"{number:04d}/a" for number in range(1005)]
    s3fs.S3FileSystem().pipe({f"{bucket}/{key}": b"1" for key in keys})
    assert (len(root.names()), list(root.sizes())) == (1005, keys)
    root.remove(keys)
    assert not root.sizes()


def test_only_the_first_writer_creates_a_file(place):
    root = store_root(place)
    root.create("file", b"first")
    with pytest.raises(FileExistsError):
        root.create("file", b"second")
    assert root.read("file").tobytes() == b"first"


def test_of_runs_that_race_none_loses_what_it_committed(place):
    start, winners = threading.Barrier(4), []

    def add(number):
        start.wait()
        try:
            ss.ingest(place, [f"text number{number}"])
            winners.append(f"text number{number}")
        except StoreBusyError as error:
            assert "process" in str(error)  # noqa: PT017 (either outcome is right)

    threads = [threading.Thread(target=add, args=(number,)) for number in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert winners
    assert sorted(ss.open(place).documents()["text"][1:]) == sorted(winners)


def test_a_run_blocks_others_until_it_dies(place, tmp_path, run):
    hold = (
        "import sys; from semspace.storage import store, transaction\n"
        "with transaction.transaction(store.store_root(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, place], **pipes) as holder:
        holder.stdout.readline()
        refused = run("fit", place, "bm25")
        assert (refused.exit_code, f"process {holder.pid} " in refused.stderr) == (3, True)
        holder.kill()
    assert run("fit", place, "bm25").exit_code == 0


@pytest.fixture
def clock(monkeypatch):
    """The time as leases see it, on machines that know nothing of each other."""
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now, sleep=lambda _: None)
    monkeypatch.setattr(leases, "time", clock)
    monkeypatch.setattr(leases, "_machine", lambda: uuid.uuid4().hex)
    return clock


def test_a_lease_from_another_machine_is_renewed_or_expires(place, clock, monkeypatch):
    monkeypatch.setattr(leases, "_RENEWALS_PER_LEASE", 10 * leases.LEASE_SECONDS)
    with leases.lease(store_root(place), "writer") as held:
        clock.now += leases.LEASE_SECONDS + 1
        until(lambda: held._holder.expires > clock.now, "a renewal")
        with pytest.raises(StoreBusyError):
            ss.ingest(place, ["too early"])
    leases.Lease(store_root(place), "writer").acquire()  # and never renewed
    clock.now += leases.LEASE_SECONDS - 1
    with pytest.raises(StoreBusyError):
        ss.ingest(place, ["too early"])
    clock.now += 2
    assert len(ss.ingest(place, ["in time"])) == 2


def test_a_stalled_run_does_not_collect_the_work_of_the_next(store, clock):
    ss.ingest(store, ["the first text"])
    with holding(root := store_root(store)):
        clock.now += leases.LEASE_SECONDS + 1
        leases.Lease(root, "writer").acquire()
        (root / "checkpoints").make().write("theirs", b"1")
        ss.gc(store)
    assert (root / "checkpoints").names() == ["theirs"]


def test_a_stalled_gc_spares_what_a_rollback_brings_back(store, clock, monkeypatch):
    ss.ingest(store, ["the first text"])
    ss.ingest(store, ["the second text"])
    root, files, drop = store_root(store), set(store.glob("data/**/*")), history.drop_versions

    def stalling(*arguments):
        clock.now += leases.LEASE_SECONDS + 1
        leases.Lease(root, history.COLLECTING).acquire()
        return drop(*arguments)

    monkeypatch.setattr(history, "drop_versions", stalling)
    with pytest.raises(StoreBusyError, match="taken over"):
        ss.gc(store, keep_days=0)
    assert set(store.glob("data/**/*")) == files


def test_a_run_that_has_lost_its_lease_commits_nothing(place):
    with transaction(root := store_root(place)) as stalled:
        (root / "leases").remove((root / "leases").names())  # as the run that took over does
        with pytest.raises(StoreBusyError, match="taken over"):
            stalled.commit(stalled.base.manifest)
    assert ss.open(place).info()["version"] == 1


@pytest.fixture
def faults(bucket, server, monkeypatch):
    """A proxy before the S3 server. Set `choose` to a function from a request to its fault."""
    monkeypatch.setattr(s3fs.S3FileSystem, "read_timeout", 1)
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 2)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")

    class Proxy(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        choose = staticmethod(lambda request: None)

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (fault := self.choose(self)) in (403, 500, 503):
                return self.send_error(fault)
            real = http.client.HTTPConnection(server["AWS_ENDPOINT_URL"].removeprefix("http://"))
            real.request(
                self.command,
                self.path,
                body,
                {k: v for k, v in self.headers.items() if k != "Expect"},
            )
            response = real.getresponse()
            content = response.read()
            if fault:  # the server has done it, and the client does not hear
                self.close_connection = True
                return time.sleep(1.2 * (fault == "silence"))
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(content)

        do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = answer

    with http.server.ThreadingHTTPServer((HOST, 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{proxy.server_port}")
        yield Proxy
        proxy.shutdown()


def test_passing_faults_of_s3_are_retried(bucket, faults):
    waiting = {"counts/data/c.0": 503, "terms.parquet": 500, "ids.parquet": "silence"}
    waiting["manifests/0000000001.json"] = "hang up"

    def choose(request):
        return waiting.pop(next((key for key in waiting if key in request.path), None), None)

    faults.choose = staticmethod(choose)
    assert len(ss.ingest(bucket, themed(20))) == 20
    assert not waiting
    assert ss.open(bucket).verify()


@pytest.mark.parametrize("part", ["counts/data", "manifests/0", "prefix="])
def test_a_lasting_fault_is_reported_and_changes_nothing(bucket, faults, part):
    expected = ss.ingest(bucket, themed(20)).documents()
    faults.choose = staticmethod(lambda request: 403 if part in request.path else None)
    with pytest.raises(ss.SemspaceError, match="the credentials"):
        ss.ingest(bucket, themed(20, seed=1))
    faults.choose = staticmethod(lambda request: None)
    pd.testing.assert_frame_equal(ss.open(bucket).documents(), expected)


def test_an_endpoint_that_is_down_is_named(bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint := f"http://{HOST}:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    with pytest.raises(ss.SemspaceError, match=endpoint):
        ss.open(bucket)
