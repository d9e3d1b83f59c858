import signal

import pytest
from hypothesis import HealthCheck, settings

from mpisearch import Solver

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and `nohup` SIGHUP. Our own processes would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def solver():
    with Solver(memory="32M") as opened:
        yield opened
