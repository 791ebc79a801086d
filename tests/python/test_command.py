"""The command that pip installs behaves as the plain program, which tests/cli tests."""

import os
import signal
import subprocess
import sys

import pytest

import stowtable

SCRIPT = [os.environ.get("STOWTABLE_COMMAND", "stowtable")]
MODULE = [sys.executable, "-m", "stowtable"]
# More than a pipe holds, so that whoever has written it knows the reader is at work.
TOKENS = b"".join(b"%d%s\n" % (i, b"x" * 1000) for i in range(5000))
PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
IMPORT = ["import", "data", "t", "-", "--format", "vocab"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[SCRIPT, MODULE], ids=["script", "module"])
def command(request):
    # A test run in the background would otherwise hand down an ignored SIGINT.
    return ["env", "--default-signal=INT", *request.param]


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, timeout=120, **options)
    return done.returncode, done.stdout, done.stderr


def test_exit_statuses_and_bytes_that_are_not_utf8(command):
    with stowtable.open(b"d\xff") as store:
        store.table("t", key_dtype=bytes, value_dtype="int64")[b"k\xfe"] = 7
    status, out, err = run(*command, "get", b"d\xff", "t", b"k\xfe")
    assert (status, out.split(b"\t")[1], err) == (0, b"7\n", b"")
    assert run(*command, "get", b"d\xff", "t", b"k\xfd")[0] == 1
    status, out, err = run(*command, "gte")
    assert (status, out) == (2, b"") and err.startswith(b"stowtable: there is no")


def test_ctrl_c_cancels_an_import(command):
    with subprocess.Popen([*command, *IMPORT], **PIPES) as process:
        process.stdin.write(TOKENS)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert process.stderr.read() == b"stowtable: interrupted; nothing was changed\n"
    assert os.listdir() == []


def test_ctrl_c_ends_a_command_that_does_not_catch_it(command):
    run(*SCRIPT, *IMPORT, input=TOKENS, check=True)
    with subprocess.Popen(
        [*command, "head", "data", "t", "-n5000"], **PIPES
    ) as process:
        assert process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert process.stderr.read() == b""


def test_an_ignored_ctrl_c_stays_ignored():
    ignoring = ["env", "--ignore-signal=INT", *SCRIPT]
    with subprocess.Popen([*ignoring, *IMPORT], **PIPES) as process:
        process.stdin.write(TOKENS)
        process.send_signal(signal.SIGINT)
        assert b"imported 5000 rows" in process.communicate(timeout=60)[0]


def test_a_closed_pipe_ends_it_in_silence(command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([*command, "--help"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_output_that_cannot_be_written_is_a_failure():
    limited = ["bash", "-c", 'ulimit -f 0; exec "$@" >out', "-", *SCRIPT, "--help"]
    assert run(*limited) == (1, b"", b"stowtable: cannot write to standard output\n")


def test_it_imports_no_numpy_and_shares_its_extension_with_the_package():
    script = """if True:
        import sys, _stowtable_command
        assert _stowtable_command.main() == 0 and "numpy" not in sys.modules
        extension = sys.modules["stowtable._core"]
        import stowtable
        assert stowtable._core is extension
    """
    version = f"stowtable {stowtable.__version__}\n".encode()
    assert run(sys.executable, "-c", script, "--version") == (0, version, b"")


def test_python_runs_meanwhile_and_logs_no_events():
    """The thread that feeds the import needs the GIL."""
    script = """if True:
        import logging, os, threading, _stowtable_command, stowtable
        logging.basicConfig(level=logging.DEBUG)
        reader, writer = os.pipe()
        os.dup2(reader, 0)
        def feed():
            with open(writer, "w") as pipe:
                for number in range(100_000):
                    print(number, file=pipe)
        threading.Thread(target=feed).start()
        _stowtable_command.main()
    """
    status, out, err = run(sys.executable, "-c", script, *IMPORT)
    assert (status, err) == (0, b"") and b"imported 100000 rows" in out
