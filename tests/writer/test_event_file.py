"""Nothing is lost: exits, kills, threads, forks and full disks, with real processes."""

import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dfgraph_writer import SummaryWriter
from tests.writer import logs

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals or rlimits")

PRELUDE = """
import os, signal, sys
from dfgraph_writer import SummaryWriter

def log(writer, tag, steps=range(50)):
    for step in steps:
        writer.add_scalar(tag, step, step)
"""


def run(logdir, program, status=0):
    script = logdir / "program.py"
    script.write_text(PRELUDE + textwrap.dedent(program))
    command = [sys.executable, script]
    done = subprocess.run(command, cwd=logdir, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stdout


def assert_logged_once(logdir, *tags, count=50):
    expected = [(tag, step, step) for tag in tags for step in range(count)]
    assert sorted(logs.scalars(logdir)) == sorted(expected)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 0),
        ("raise RuntimeError", 1),
        ("del writer", 0),
        ("writer.flush(); os._exit(3)", 3),
        pytest.param("writer.flush(); os.kill(os.getpid(), signal.SIGKILL)", -9, marks=posix),
    ],
)
def test_events_survive_without_close(tmp_path, ending, status):
    run(tmp_path, f"writer = SummaryWriter('.'); log(writer, 'a'); {ending}", status)
    assert_logged_once(tmp_path, "a")


def test_events_reach_the_file_without_a_later_call(tmp_path):
    with SummaryWriter(tmp_path, flush_secs=0.05) as writer:
        for count in (3, 6):
            for step in range(count - 3, count):
                writer.add_scalar("a", step, step)
            give_up = time.monotonic() + 60
            while len(logs.scalars(tmp_path)) < count and time.monotonic() < give_up:
                time.sleep(0.01)
            assert_logged_once(tmp_path, "a", count=count)


def test_an_idle_process_that_ends_abruptly_has_written_everything(tmp_path):
    program = """
        import time
        from dfgraph_writer.points import read_points
        writer = SummaryWriter('.', flush_secs=0.05)
        log(writer, 'a')
        while len(list(read_points('.'))) < 50:
            time.sleep(0.01)
        os._exit(0)
    """
    run(tmp_path, program)
    assert_logged_once(tmp_path, "a")


def test_threads_share_a_writer_that_is_flushed_and_closed_under_them(tmp_path):
    def log(tag):
        for step in range(5000):
            writer.add_scalar(tag, step, step)
            if step % 1000 == 0:
                writer.close()

    with SummaryWriter(tmp_path, flush_secs=0.002) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(log, "abcd"))
    assert_logged_once(tmp_path, *"abcd", count=5000)


def test_two_writers_share_a_directory(tmp_path):
    with SummaryWriter(tmp_path) as first, SummaryWriter(tmp_path) as second:
        for step in range(50):
            first.add_scalar("a", step, step)
            second.add_scalar("b", step, step)
    assert_logged_once(tmp_path, "a", "b")


@posix
def test_forked_children_neither_repeat_nor_lose_events(tmp_path):
    program = """
        writer = SummaryWriter('.')
        log(writer, 'parent', range(25))
        for tag, leave in [('abrupt', os._exit), ('orderly', sys.exit), (None, sys.exit)]:
            if not os.fork():
                if tag:
                    log(writer, tag)
                leave(0)
            os.wait()
        log(writer, 'parent', range(25, 50))
    """
    run(tmp_path, program)
    assert_logged_once(tmp_path, "parent", "abrupt", "orderly")
    assert len(logs.files(tmp_path)) == 3


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=posix)])
def test_workers_that_their_pool_terminates_lose_nothing(tmp_path, method):
    program = f"""
        import multiprocessing

        def work(tag):
            log(SummaryWriter('.'), tag)

        if __name__ == '__main__':
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                pool.map(work, 'ab')
    """
    run(tmp_path, program)
    assert_logged_once(tmp_path, "a", "b")


@posix
def test_a_full_disk_raises_and_the_log_is_whole_once_there_is_room(tmp_path):
    program = """
        import resource
        writer = SummaryWriter('.')
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, usual[1]))
        log(writer, 'a', range(49))
        for call in (writer.flush, lambda: log(writer, 'a', [49]), writer.close):
            try:
                call()
            except OSError as error:
                print('tfevents' in str(error))
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        writer.close()
    """
    assert run(tmp_path, program).split() == ["True"] * 3
    assert_logged_once(tmp_path, "a")


@posix
def test_a_signal_handler_may_flush_at_any_moment(tmp_path):
    program = """
        writer = SummaryWriter('.', flush_secs=0)
        signal.signal(signal.SIGALRM, lambda *_: writer.flush())
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        log(writer, 'a', range(10_000))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    run(tmp_path, program)
    assert_logged_once(tmp_path, "a", count=10_000)


def test_processes_given_one_writer_keep_all_their_events_and_embeddings(tmp_path):
    program = """
        import multiprocessing

        def work(writer, tag):
            log(writer, tag)
            for step in range(10):
                writer.add_scalars('lines', {'shared': 1}, step)
                writer.add_embedding([[1.0]])

        if __name__ == '__main__':
            writer = SummaryWriter('.')
            Process = multiprocessing.get_context('spawn').Process
            children = [Process(target=work, args=(writer, tag)) for tag in 'ab']
            for method in (Process.start, Process.join):
                list(map(method, children))
    """
    run(tmp_path, program)
    assert_logged_once(tmp_path, "a", "b")
    assert len(logs.scalars(tmp_path / "lines" / "shared")) == 20
    config = (tmp_path / "projector_config.pbtxt").read_text().splitlines()
    assert len({line for line in config if "tensor_path" in line}) == 20


@posix
def test_a_full_disk_leaves_the_projector_as_it_was(tmp_path):
    program = """
        import resource
        writer = SummaryWriter('.')
        writer.add_embedding([[1.0]], tag='kept')
        size = os.path.getsize('projector_config.pbtxt')
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 9, size + 9))
        try:
            writer.add_embedding([[1.0]], tag='refused')
        except OSError:
            print(os.path.getsize('projector_config.pbtxt') - size, *os.listdir('00000'))
    """
    assert run(tmp_path, program).split() == ["0", "kept"]
