"""Time `review` and the server on 7x6, as a user meets them.

    python scripts/time_review_and_page.py [--ranks N]

The games are between engines of level 3, after 4 random moves.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
import urllib.request

PROGRAM = [sys.executable, "-m", "mpisearch"]
PLAY = "play --first engine:3 --second engine:3 --games 20 --opening 4 --seed 1 --json"
SAMPLE = "sample --count 400 --plies 0-39 --good 0.7 --seed 1"


def output_of(*words: str) -> str:
    return subprocess.check_output([*PROGRAM, *words], text=True)


def time_reviews(games: list[str], ranks: str) -> list[float]:
    seconds = []
    for game in [games[0], *games]:  # the first may compile
        start = time.perf_counter()
        review = output_of("review", game, "--ranks", ranks, "--quiet")
        seconds.append(time.perf_counter() - start)
        if "unproven" in review:
            sys.exit(f"{game} was not proven")
    return seconds[1:]


def time_requests(positions: list[str], ranks: str) -> list[float]:
    """On a new server, so that its table starts empty."""
    words = ["serve", "--port", "0", "--no-browser", "--json", "--quiet", "--ranks", ranks]
    with subprocess.Popen([*PROGRAM, *words], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            url, seconds = json.loads(server.stdout.readline())["url"], []
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for position in ["-", *positions]:  # the first waits for the start
                start = time.perf_counter()
                opener.open(f"{url}solve?pos={position}").read()
                seconds.append(time.perf_counter() - start)
        finally:
            server.terminate()
    return seconds[1:]


def show(what: str, seconds: list[float], limit: float) -> None:
    within = sum(each <= limit for each in seconds) / len(seconds)
    print(
        f"{what}: {len(seconds)} runs, median {statistics.median(seconds):.3f} s, "
        f"{within:.1%} within {limit} s, the longest {max(seconds):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", default="1")
    ranks = parser.parse_args().ranks
    games = [game["moves"] for game in json.loads(output_of(*PLAY.split()))["games"]]
    show("review", time_reviews(games, ranks), 2)
    in_order = [game[:ply] for game in games for ply in range(len(game))]
    show("each position of those games", time_requests(in_order, ranks), 0.3)
    show("unrelated positions", time_requests(output_of(*SAMPLE.split()).split(), ranks), 0.3)


if __name__ == "__main__":
    main()
