"""What `batch` writes besides plain text, and its replies to another program."""

import datetime
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import command, messages, run, started

from mpisearch import Board, InputError, Position
from mpisearch.batch.answers import output_kind
from mpisearch.batch.source import Source
from mpisearch.cli.commands.batch import FileProgress
from mpisearch.formats.lines import open_input

LATE = "2252576253462244111563365343671351441"
LATE_SCORES = [-1000] * 5 + [-1, -2]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["x.npy", "x.PT", "x.h5", "x.feather", "x.csv.bz2", "x.npz.gz"])
def test_a_format_that_we_cannot_write_is_refused(name):
    with pytest.raises(InputError, match="cannot write"):
        output_kind(name, None)


def test_other_names_get_text():
    kinds = [output_kind(name, None) for name in ("x.out", "v1.2", "x.gz", "x.TSV.gz")]
    assert kinds == [("text", False), ("text", False), ("text", True), ("tsv", True)]
    assert run("scale", "--output", "x.npz").returncode == 2


def test_arrays(tmp_path):
    fen = Position.from_moves(LATE).fen()
    result = run("batch", "-", "--analyze", "--output", "x.npz", stdin=f"1212121\n8\n{fen}\n")
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["x.npz"])
    arrays = {name: array.tolist() for name, array in np.load("x.npz").items()}
    assert arrays == {
        "boards": [Position.from_moves(moves).grid() for moves in ("1212121", LATE)],
        "scores": [-18, -1],
        "move_scores": [[-1000] * 7, LATE_SCORES],
        "lines": [1, 3],
    }


def test_parquet_keeps_its_types():
    day = datetime.date(2024, 5, 1)
    columns = {"moves": [112233, None, 1212121], "day": [day] * 3, "score": [0.5, 1.0, None]}
    pq.write_table(pa.table(columns), "in.parquet")
    result = run("batch", "in.parquet", "--output", "out.parquet")
    assert (result.returncode, "in.parquet, row 2: " in result.stderr) == (2, True)
    assert pq.read_table("out.parquet").to_pylist() == [
        {"moves": 112233, "day": day, "input_score": 0.5, "score": 18, "outcome": "win"},
        {"moves": 1212121, "day": day, "input_score": None, "score": -18, "outcome": "loss"},
    ]
    checked = run("batch", "out.parquet", "--check", "--csv")
    assert checked.stdout.splitlines()[1] == "112233,2024-05-01,0.5,18,win,18,win"
    assert "2 checked, 0 wrong" in checked.stderr


def records_in(name, **options):
    with open_input(name) as stream:
        return list(Source(stream, Board(), **{"need_score": False} | options))


def test_our_arrays_read_back():
    run("batch", "-", "--analyze", "--output", "x.npz", stdin=f"{LATE}\n")
    (record,) = records_in("x.npz", need_score=True)
    assert (record.item, record.expected) == (Position.from_moves(LATE), (-1, *LATE_SCORES))
    assert list(record.move_scores) == LATE_SCORES
    np.savez("x.npz", boards=np.array([None]))
    assert "allow_pickle" in str(records_in("x.npz")[0].item)


def test_parquet_of_types_that_python_or_json_lack():
    times = pa.array([1, 2, 3], pa.timestamp("ns"))
    columns = {
        "moves": pa.array(["112233", "8", "1212121"], pa.string_view()),
        "nested": [[float("nan"), float("inf"), 1.0]] * 3,
        "at": times,
        "within": pa.StructArray.from_arrays([pa.ListArray.from_arrays(range(4), times)], ["at"]),
    }
    pq.write_table(pa.table(columns), "in.parquet")
    first = json.loads(run("batch", "in.parquet", "--json").stdout.splitlines()[0])
    assert (first["nested"], first["at"]) == ([None, None, 1.0], "1970-01-01 00:00:00.000000001")
    assert first["within"] == {"at": [first["at"]]}
    run("batch", "in.parquet", "--output", "out.parquet")
    table = pq.read_table("out.parquet")
    assert table["moves"].to_pylist() == ["112233", "1212121"]
    assert table["at"].cast(pa.int64()).to_pylist() == [1, 3]


@pytest.mark.parametrize("rows", [1, 100_000])
def test_a_tiny_parquet_file_of_huge_strings_is_refused(rows):
    column = pa.DictionaryArray.from_arrays([0] * rows, ["4" * 20_000_000])
    pq.write_table(
        pa.table({"moves": column}), "in.parquet", compression="zstd", store_schema=False
    )
    (record,) = records_in("in.parquet")
    assert "up to 64 KiB" in str(record.item)


def test_an_old_verdict_is_not_repeated_for_new_expected_scores(tmp_path):
    words = "batch", "t.txt", "--check", "--journal", "j", "--output", "o.txt"
    (tmp_path / "t.txt").write_text("112233 18\n")
    assert run(*words).returncode == 0
    (tmp_path / "t.txt").write_text("112233 17\n")
    changed = run(*words)
    assert (changed.returncode, "other expected scores" in changed.stderr) == (2, True)


def test_neither_a_journal_nor_a_file_with_the_name_of_the_draft_is_replaced(tmp_path):
    words, theirs = ("batch", "-", "--journal", "k", "--output", "o.npz"), tmp_path / "k.answers"
    theirs.write_text("precious")
    assert (run(*words, stdin="112233\n").returncode, theirs.read_text()) == (2, "precious")
    theirs.unlink()
    assert [run(*words, *more, stdin="112233\n").returncode for more in ([], ["--weak"])] == [0, 0]
    journal = (tmp_path / "k").read_bytes()
    assert run("batch", "-", "--output", "k", stdin="112233\n").returncode == 2
    assert (tmp_path / "k").read_bytes() == journal


def test_the_other_keys_of_json_are_carried():
    rows = [{"Id": 1, "moves": "112233", "score": None}, {"moves": [1], "Id": "b", "tags": ["x"]}]
    words, text = ("batch", "-", "--book", "builtin"), "\n".join(map(json.dumps, rows)) + "\n"
    first, second = map(json.loads, run(*words, "--json", stdin=text).stdout.splitlines())
    assert (first["Id"], first["input_score"], first["score"], second["tags"]) == (
        1,
        None,
        18,
        ["x"],
    )
    run(*words, "--output", "x.csv.gz", stdin=text)
    with gzip.open("x.csv.gz", "rt") as file:
        assert file.read().splitlines() == [
            "moves,Id,input_score,tags,score,outcome",
            "112233,1,,,18,win",
            '1,b,,"[""x""]",2,win',
        ]
    run(*words, "--output", "x.parquet", stdin=text)
    table = pq.read_table("x.parquet").to_pydict()
    assert (table["moves"], table["Id"], table["tags"]) == (
        ["112233", "1"],
        ["1", '"b"'],
        [None, ["x"]],
    )


def test_a_key_that_comes_too_late_for_the_header_is_named():
    text = '{"moves": "1212121"}\n' * 20 + '{"moves": "1212121", "id": 7}\n' * 2
    (note,) = messages(run("batch", "-", "--csv", stdin=text).stderr)
    assert "line 21: the new key 'id' has no column" in note


@pytest.mark.parametrize(
    "name", ["x.npz", *(pytest.param(n, marks=pytest.mark.slow) for n in ("x.parquet", "x.txt.gz"))]
)
def test_a_killed_run_leaves_no_half_file_and_resumes(tmp_path, name):
    words, journal = ("batch", "-", "--output", name, "--journal", "j"), tmp_path / "j"
    (tmp_path / name).write_bytes(b"earlier")
    with started(command(*words)) as process:
        sent = 0
        while not (journal.exists() and b'"batch"' in journal.read_bytes()):
            print("112233" if sent else "8", file=process.stdin, flush=True)
            sent += 1
            with pytest.raises(Exception, match="timed out"):
                process.wait(0.2)
    assert (tmp_path / name).read_bytes() == b"earlier"
    text = "8\n" + "112233\n" * sent + f"{LATE}\n"
    resumed = run(*words, stdin=text)
    assert (resumed.returncode, messages(resumed.stderr)) == (2, [])  # line 1 was not read again
    run("batch", "-", "--output", f"whole-{name}", stdin=text)
    load = {
        "x.npz": lambda path: {key: value.tolist() for key, value in np.load(path).items()},
        "x.parquet": pq.read_table,
    }.get(name, lambda path: (tmp_path / path).read_bytes())
    assert load(name) == load(f"whole-{name}")


@pytest.mark.parametrize("as_json", [False, True])
def test_every_line_gets_one_reply(as_json):
    replies = {
        "112233": "112233 18",
        "": "error: the line holds no position",
        "# note": "error: the line holds no position",
        "48": "error: move 2",
        '"open': "error: move 1",
        '{"moves": [1, 2, 1, 2, 1, 2, 1]}': "1212121 -18",
        "4" * 70_000: "error: the line is longer",
        "moves,score": "error: ",
        LATE: f"{LATE} -1",
    }
    with started(command("batch", "-", "--every-line", *["--json"] * as_json)) as process:
        for number, (line, expected) in enumerate(replies.items(), 1):
            print(line, file=process.stdin, flush=True)
            reply = process.stdout.readline()
            if as_json:
                fields = json.loads(reply)
                assert fields["line"] == number
                reply = ("error: {error}" if "error" in fields else "{position} {score}").format(
                    **fields
                )
            assert reply.startswith(expected)
        rest, stderr = process.communicate("", timeout=30)
    assert (process.returncode, rest, messages(stderr)) == (2, "", [])


def test_progress_has_the_total(tmp_path, monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"Title\nid,moves\n\n" + b"1,44\n# a\n" * 900))
    with open_input("in.gz") as stream:
        file_progress = FileProgress(
            Source(stream, Board(), need_score=False), "in.gz", quiet=False
        )
        file_progress._count()
        for now[0], done in (0.0, 100), (30.0, 300):  # a resumed run starts above 0
            file_progress.advance(done, "answered")
    assert capsys.readouterr().err.split(" ", 1)[1] == "300 of 900 answered\n"
