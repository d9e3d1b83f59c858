import json
import signal

import pytest
from helpers import descendants, eventually, is_running
from serving import serving


@pytest.mark.parametrize(
    ("flags", "ranks"), [(["--ranks", 2], None), pytest.param([], 2, marks=pytest.mark.slow)]
)
def test_every_rank_works_and_ctrl_c_leaves_none_behind(flags, ranks):
    with serving("--no-book", "--memory", "32M", *flags, ranks=ranks) as server:
        assert server.ask("/solve?pos=112233")[1]["score"][3] == 18
        with server.open("/api/analyze?pos=1") as search:
            loads = ([w["nodes"] for w in r.get("workers", [])] for r in map(json.loads, search))
            assert any(len(nodes) == 2 and all(nodes) for nodes in loads)
            family = descendants(server.process.pid)
            server.process.send_signal(signal.SIGINT)
            server.process.wait(30)
        assert len(family) >= 2
        assert eventually(lambda: not any(map(is_running, family)))
