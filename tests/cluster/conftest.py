import subprocess
import sys

import pytest


@pytest.fixture
def python():
    """A function that starts Python with some arguments. The process ends with the test."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-u", *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture(scope="session", autouse=True)
def credentials_outside_the_home_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DFGRAPH_CREDENTIALS", str(tmp_path_factory.mktemp("keys") / "cluster.pem"))
        yield
