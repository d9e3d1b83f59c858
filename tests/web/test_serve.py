"""The routes, the guard and the caps."""

import argparse
import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from helpers import ADDRESSES, TIMEOUT, command, eventually, ip, messages, run
from serving import serving
from starlette.exceptions import HTTPException

from mpisearch import Board, InputError, Position
from mpisearch.cli.commands.serve import origin
from mpisearch.cli.main import make_parser
from mpisearch.web import guard
from mpisearch.web.searches import MAX_BOARDS, MAX_SEARCHES, Searches
from mpisearch.web.server import listen


@pytest.fixture(scope="module")
def server():
    with serving(
        "--memory", "32M", "--time", 600, "--allow-origin", "HTTP://Friend.invalid:80/"
    ) as opened:
        yield opened


def test_solve_answers_as_gamesolver_does(server):
    assert server.ask("/solve?pos=44") == (200, {"pos": "44", "score": [-3, -3, -2, 1, -2, -3, -3]})
    assert server.ask("/solve?pos=")[1]["score"] == [-2, -1, 0, 1, 0, -1, -2]
    late = server.ask("/solve?pos=2252576253462244111563365343671351441")[1]
    assert late["score"] == [100] * 5 + [-1, -2]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/solve?pos=48", 400, "no column 8"),
        ("/solve?pos=1212121", 400, "already over"),
        ("/solve?pos=%3Cb%3E", 400, "'<' is not a move"),
        ("/solve?pos=1&board=20x20", 400, "too large"),
        ("/api/analyze?board=0x6", 400, "from 1 to 20"),
        ("/api/move?level=6", 400, "from 1 to 5"),
        ("/api/review?pos=" + "4" * 9000, 414, "8 KiB"),
        ("/../routes.py", 404, "Not Found"),
    ],
    ids=range(8),
)
def test_bad_requests(server, path, status, cause):
    found, answer = server.ask(path)
    assert (found, cause in answer["error"]) == (status, True)


def test_a_pasted_game(server):
    assert server.ask("/api/game", "3342102333")[1]["code"] == "zero_based"
    _, game = server.ask("/api/game?board=9x7", "1. i1 i2".encode("utf-16"))
    assert (game["width"], game["moves"], game["start"]) == (9, [9, 9], None)
    _, drawn = server.ask("/api/game?connect=3", str(Position(Board(4, 3)).play(2)))
    assert (drawn["width"], drawn["connect"], drawn["start"]) == (4, 3, "4/4/1r2 y 1")
    assert "floats" in server.ask("/api/game", "x..\n...")[1]["error"]
    assert "column 8 is full" in server.ask("/api/game?board=8x1", "8\n8")[1]["error"]
    assert server.ask("/api/game", "<http://a/?pos=4&game=45>.")[1]["link"] == "pos=4&game=45"
    assert server.ask("/api/game", __file__)[0] == 400  # text never names a file
    assert server.ask("/api/game", b" " * (2**20 + 1))[0] == 413


def test_the_streams(server):
    _, analysis = server.ask("/api/analyze?pos=112233")
    assert (analysis["done"], analysis["bounds"]) == (True, [18, 18])
    assert analysis["moves"][3]["result"] == "wins in 1"
    assert server.ask("/api/review?pos=2534334")[1]["decisive_ply"] == 5
    assert [server.ask(f"/api/move?pos=11223&level={n}")[1]["move"] for n in (1, 5)] == [4, 4]


def test_weak_levels_vary_their_opening_but_not_a_block(server):
    def moves(query, times):
        return {server.ask(f"/api/move?{query}")[1]["move"] for _ in range(times)}

    assert moves("pos=4&level=1", 50) == {3, 4, 5}  # by chance, it fails once in 200 million
    assert moves("pos=17171&level=1", 10) == {1}
    assert moves("pos=272&level=5", 3) == moves("pos=272&level=5", 1)
    assert moves("pos=223&level=3", 20) <= {1, 4, 5}  # or else X gets an open three


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234", "Origin": "http://localhost:1234"}, 200),  # through a tunnel
        ({"Host": "[::1]:1234"}, 200),
        ({"Host": "other.invalid"}, 403),
        ({"Host": "localhost.other.invalid:80"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Mode": "navigate"}, 403),
    ],
    ids=range(10),
)
def test_other_sites_are_refused(server, headers, status):
    assert server.ask("/solve?pos=4", **headers)[0] == status


def test_a_named_site_may_call_solve_only(server):
    def answer(path, site):
        with server.open(path, Origin=site, Sec_Fetch_Site="cross-site") as response:
            return response.status, response.headers["access-control-allow-origin"]

    friend = "http://friend.invalid"
    assert answer("/solve?pos=4", friend) == (200, friend)
    assert answer("/solve?pos=9", friend) == (400, friend)
    assert answer("/api/game", friend) == answer("/solve", f"{friend}:81") == (403, None)


@pytest.mark.parametrize("text", ["*", "null", "localhost:3000", "http://localhost/app"])
def test_an_origin_is_one_site(text):
    with pytest.raises(argparse.ArgumentTypeError, match="expected one site"):
        origin(text)


def test_a_link_from_another_site_opens_the_page(server):
    with server.open("/?pos=4", Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="navigate") as page:
        assert page.status == 200
        assert "default-src 'self'" in page.headers["content-security-policy"]


# It changes its user after the imports, since another user may not be able to read our Python.
CLIENT = """
import encodings.idna, http.client, os, sys
user, port, path = sys.argv[1:]
os.setuid(int(user))
connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=30)
connection.request("GET", path)
print(connection.getresponse().status)
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a client as another user")
def test_another_user_needs_the_token(server):
    def status(user, path):
        return int(run(user, server.port, path, python=("-c", CLIENT)).stdout)

    assert status(0, "/api/game") == 200
    assert [status(12345, path) for path in ("/", "/solve?pos=44", "/?token=")] == [401] * 3
    assert status(12345, f"/api/game?token={server.token}") == 200
    # Under WSL, our own browser comes through a relay that is not our user's.
    assert status(12345, server.printed_url.removeprefix(server.url[:-1])) == 200


@pytest.mark.parametrize(
    ("knows_our_user", "variable", "opened"),
    [(True, "OTHER", ["/"]), (False, "OTHER", ["/?token=t"]), (True, "WSL_DISTRO_NAME", [])],
)
def test_the_token_is_always_printed_but_seldom_in_a_command_line(
    knows_our_user, variable, opened, monkeypatch, capsys
):
    def thread(target, args, daemon):
        return SimpleNamespace(start=lambda: addresses.extend(args))

    def serve(searches, listener, host, origins, on_ready):
        on_ready("/", "t", knows_our_user)

    addresses = []
    monkeypatch.setattr(os, "environ", {"DISPLAY": ":0", variable: "Debian"})
    monkeypatch.setattr("mpisearch.cli.commands.serve.threading", SimpleNamespace(Thread=thread))
    monkeypatch.setattr("mpisearch.web.server.serve", serve)
    arguments = make_parser().parse_args(["serve", "--port", "0"])
    arguments.run(arguments)
    assert (capsys.readouterr().out.split()[2], addresses) == ("/?token=t", opened)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists the owners of sockets")
@pytest.mark.parametrize(
    ("host", "dialled"), [("127.0.0.1",) * 2, ("::1",) * 2, ("127.0.0.1", "::ffff:127.0.0.1")]
)
def test_a_socket_is_ours_only_while_the_system_says_so(host, dialled, monkeypatch):
    try:
        listener = listen(host, 0)
        client = socket.create_connection((dialled, listener.getsockname()[1]))
    except (InputError, OSError):
        pytest.skip("there is no IPv6")
    accepted, peer = listener.accept()
    with listener, client, accepted:
        ends = peer[:2], accepted.getsockname()[:2]
        assert guard.is_own_socket(*ends)
        with monkeypatch.context() as patch:
            patch.setattr(guard, "SOCKET_TABLES", ["/absent"])
            assert not guard.is_own_socket(*ends)
        client.close()
        assert not guard.is_own_socket(*ends)


@pytest.fixture
def namespace():
    """The command that runs another in a network of its own, which has ADDRESSES[0]."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("a network namespace needs root, and the Linux command `ip`")
    name = f"mpisearch{os.getpid()}serve"
    if (made := ip("netns", "add", name, check=False)).returncode:
        pytest.skip(f"network namespaces are not allowed here: {made.stderr.strip()}")
    try:
        ip("-n", name, "link", "set", "lo", "up")
        ip("-n", name, "address", "add", ADDRESSES[0], "dev", "lo")
        yield ["ip", "netns", "exec", name]
    finally:
        ip("netns", "delete", name, check=False)


ASKER = """
import http.client, json, sys
connection = http.client.HTTPConnection(sys.argv[1], int(sys.argv[2]), timeout=30)
connection.request("GET", sys.argv[3], headers=json.loads(sys.argv[4]))
response = connection.getresponse()
print(json.dumps([response.status, response.headers["set-cookie"]]))
"""


@pytest.mark.parametrize("host", [ADDRESSES[0], "0.0.0.0"])
def test_off_loopback_even_our_own_user_needs_the_token(namespace, host):
    def ask(path, **headers):
        words = command(ADDRESSES[0], server.port, path, json.dumps(headers), python=("-c", ASKER))
        return json.loads(subprocess.check_output([*namespace, *words], timeout=TIMEOUT))

    with serving("--host", host, "--memory", "32M", inside=namespace) as server:
        assert server.printed_url.endswith(f"/?token={server.token}")
        for path in "/", "/main.js", "/api/game?token=x%C3%A9":
            assert ask(path) == [401, None]
        cookie = ask(f"/?token={server.token}")[1].partition(";")[0]
        assert ask("/api/game", Cookie=cookie)[0] == 200
        assert ask("/api/game", Authorization=f"Bearer {server.token}")[0] == 200
        assert ask("/api/game", Cookie=cookie, Host="other.invalid")[0] == 403


def test_the_time_limit_and_ctrl_c():
    with serving("--no-book", "--time", 0.05, "--memory", "32M") as server:
        status, answer = server.ask("/solve?board=8x8")
        assert (status, "not solved in 0.05 s" in answer["error"]) == (503, True)
        server.process.send_signal(signal.SIGINT)
        _, stderr = server.process.communicate(timeout=30)
    assert (server.process.returncode, messages(stderr)) == (130, ["mpisearch: interrupted"])
    assert "Traceback" not in stderr


def test_hard_searches_hold_up_nothing_and_end_with_their_clients():
    with serving("--no-book", "--time", 600, "--memory", "32M") as server:
        with contextlib.ExitStack() as tabs:
            hard = tabs.enter_context(server.open("/api/analyze?board=8x8"))
            report = next(r for r in map(json.loads, hard) if r.get("nodes"))
            assert report["bounds"][0] < report["bounds"][1]
            assert report["workers"][0]["busy_seconds"] > 0
            assert server.ask("/solve?pos=2252576253462244111563365343671351441")[0] == 200
            assert not json.loads(hard.readline())["done"]
            while (tab := tabs.enter_context(server.open("/api/analyze?board=8x8"))).status == 200:
                pass
            assert f"{MAX_SEARCHES} searches are waiting" in json.load(tab)["error"]
        assert eventually(lambda: server.ask("/api/move?pos=112233&level=1")[0] == 200)


def test_the_boards_are_capped_and_a_compile_is_reported():
    class Compiling:
        compiling = ("the exact search for 7x6 connect-4", "the exact search for 2x1 connect-4")

    async def scenario():
        searches, compiled, sent = Searches(Compiling(), 1, True), threading.Event(), []

        async def send(message):
            sent.append(message.get("body"))
            if message.get("body"):
                compiled.set()

        def work(post, stop):
            post({"nodes": 1})
            posted.set()
            return {"waited": compiled.wait(30)}

        posted = threading.Event()
        response = searches.start(Board(2, 1), work, streamed=True)
        assert posted.wait(TIMEOUT)
        await response({}, asyncio.Event().wait, send)
        assert json.loads(sent[1]) == {
            "nodes": 1,
            "compiling": Compiling.compiling[1],
            "done": False,
        }
        assert json.loads(sent[-2]) == {"waited": True, "done": True}
        for height in range(1, MAX_BOARDS):
            searches.start(Board(2, height), work, streamed=True)
        for board in Board(2, 1), Board(20, 20):  # neither needs a further compile
            searches.start(board, work, streamed=True)
        with pytest.raises(HTTPException, match=f"compiles {MAX_BOARDS} boards at most"):
            searches.start(Board(3, 3), work, streamed=True)

    asyncio.run(scenario())


def test_a_port_in_use_is_one_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", "--port", taken.getsockname()[1])
    assert (result.returncode, "Address already in use" in result.stderr) == (2, True)
