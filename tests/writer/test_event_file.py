"""Nothing is lost: exits, kills, threads, forks and full disks, with real processes."""

import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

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


def test_the_python_loader_follows_two_writers_in_one_directory(tmp_path):
    loader = EventAccumulator(str(tmp_path))
    with SummaryWriter(tmp_path) as first, SummaryWriter(tmp_path / ".." / tmp_path.name) as second:
        for step in range(50):
            first.add_scalar("a", step, step)
            second.add_scalar("b", step, step)
            (second.close if step == 20 else first.flush)()
            loader.Reload()
    assert_logged_once(tmp_path, "a", "b")
    assert [len(loader.Scalars(tag)) for tag in "ab"] == [50, 50]


def test_a_new_writer_does_not_join_a_deleted_file(tmp_path):
    forgotten = SummaryWriter(tmp_path / "run")
    (tmp_path / "run").rename(tmp_path / "gone")
    with SummaryWriter(tmp_path / "run") as writer:
        writer.add_scalar("a", 0, 0)
    forgotten.close()
    assert_logged_once(tmp_path / "run", "a", count=1)


@posix
def test_many_runs_need_few_files_and_threads(tmp_path):
    program = """
        import resource, threading
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        writers = [SummaryWriter(f'own/{n}') for n in range(100)]
        for step in range(3):
            for n, writer in enumerate(writers):
                log(writer, 'a', [step])
                writers[0].add_scalars('lines', {n: step}, step)
                writers[1].add_hparams({'n': n}, {'a': step}, global_step=step)
        print(threading.active_count())
    """
    assert int(run(tmp_path, program)) < 10
    for folder in ("own/99", "own/1/hparams_100", "own/0/lines/99"):
        points = [point[1:] for point in logs.scalars(tmp_path / folder) if point[0][0] != "_"]
        assert (points, len(logs.files(tmp_path / folder))) == ([(0, 0), (1, 1), (2, 2)], 1)


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=posix)])
def test_a_global_writer_counts_steps_across_processes_in_one_file(tmp_path, method):
    program = f"""
        import multiprocessing
        from dfgraph_writer import GlobalSummaryWriter

        def work(writer):
            for _ in range(40):
                writer.add_scalar('a', 1)
            writer.add_text('note', 'done')

        if __name__ == '__main__':
            writer = GlobalSummaryWriter.getSummaryWriter()
            Process = multiprocessing.get_context({method!r}).Process
            children = [Process(target=work, args=(writer,)) for _ in range(2)]
            list(map(Process.start, children))
            work(GlobalSummaryWriter.getSummaryWriter())
            list(map(Process.join, children))
    """
    run(tmp_path, program)
    (logdir,) = (tmp_path / "runs").iterdir()
    steps = [[x[1] for x in logs.scalars(logdir) if x[0][0] == letter] for letter in "an"]
    assert (steps, len(logs.files(logdir))) == ([list(range(120)), [0, 1, 2]], 1)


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
