"""Every parser, fed with damaged copies of good input. The only failure allowed is InputError."""

import contextlib
import gzip
import io
import json
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_book import VERSION_1 as BOOK
from test_experiments import RESULTS_VERSION_1, TRACE_VERSION_1
from test_inputs import CLEAN, FENS, position_in
from test_journal import VERSION_1 as JOURNAL
from test_journal import line

from mpisearch import Board, GamePosition, Hexapawn, InputError, Position
from mpisearch.explain.steps import Walk
from mpisearch.explain.trees import tree_from_json
from mpisearch.formats.batch.source import FORMATS, Source
from mpisearch.formats.measurements import read_measurements
from mpisearch.formats.trace import read_trace
from mpisearch.sizes import parse_size
from mpisearch.store.audit import audit
from mpisearch.store.book import Book
from mpisearch.store.journal import load_journal

SCRAPS = [*"\"',;\t\n\r #/[]{}-.0189rxyoe|\0²٣\ufeff", "moves", "null", "1e999", "9" * 5000]
scraps = st.sampled_from([scrap.encode() for scrap in SCRAPS]) | st.binary(max_size=3)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*FENS, "", "x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@st.composite
def damaged(draw, *samples):
    content = draw(st.sampled_from(samples))
    content = content.encode() if isinstance(content, str) else content
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(content)))
        content = (
            content[:at] + draw(scraps) + content[at + draw(st.sampled_from([0, 1, 5, 999])) :]
        )
    return content


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


@settings(max_examples=600)
@given(
    content=damaged(*CLEAN.values(), gzip.compress(b"44\n" * 9, mtime=0), "44\n".encode("utf-16")),
    chosen=st.sampled_from([None, None, None, *FORMATS]),
    need_score=st.booleans(),
)
def test_batch_input(path, content, chosen, need_score):
    path.write_bytes(content)
    with io.FileIO(path) as stream:
        for record in Source(stream, Board(), need_score=need_score, format=chosen):
            with contextlib.suppress(InputError):
                assert position_in(record).board == Board()


@pytest.mark.parametrize(
    ("parse", "sample"),
    [
        (Position.from_moves, "4,4,5,3"),
        (Position.from_fen, FENS[0]),
        (Position.from_grid, "+-+-+\n|. .|\n|x o|\n 1 2"),
        (lambda text: GamePosition.from_moves(Hexapawn(), text), "a1a2 b3a2"),
        (lambda text: Walk(tree_from_json(text)), "[[1,2.5],[3]]"),
        (parse_size, "1.5G"),
    ],
    ids=range(6),
)
@settings(max_examples=200)
@given(data=st.data())
def test_text(parse, sample, data):
    assert parse(sample)
    with contextlib.suppress(InputError):
        parse(data.draw(damaged(sample)).decode(errors="surrogateescape"))


@pytest.mark.parametrize(
    ("load", "sample"),
    [
        (load_journal, JOURNAL),
        (Book.load, BOOK),
        (read_measurements, RESULTS_VERSION_1.encode()),
        (read_trace, TRACE_VERSION_1.encode()),
    ],
    ids=["journal", "book", "results", "trace"],
)
@settings(max_examples=150)
@given(data=st.data())
def test_stored_files(path, load, sample, data):
    path.write_bytes(sample)
    assert load(path)
    path.write_bytes(data.draw(damaged(sample)))
    with contextlib.suppress(InputError):
        load(path)


@settings(max_examples=300)
@given(index=st.integers(0, 2), value=json_values, data=st.data())
def test_a_journal_with_valid_checksums(path, index, value, data):
    records = [json.loads(text[9:]) for text in JOURNAL.splitlines()]
    records[index][data.draw(st.sampled_from([*records[index], "batch"]))] = value
    path.write_bytes(b"".join(map(line, records)))
    with contextlib.suppress(InputError):
        assert audit(load_journal(path)).followed >= 0


@settings(max_examples=200)
@given(body=damaged(BOOK[:-4]))
def test_a_book_with_a_valid_checksum(path, body):
    path.write_bytes(body + zlib.crc32(body).to_bytes(4))
    with contextlib.suppress(InputError):
        assert Book.load(path).score((0, 0)) in (None, *range(-128, 128))


@settings(max_examples=200)
@given(key=st.sampled_from(["board", "score", "move score", "mark", "moves"]), value=json_values)
def test_json_lines_of_the_wrong_shape(path, key, value):
    path.write_text(json.dumps(json.loads(CLEAN["kaggle"].splitlines()[0]) | {key: value}))
    with io.FileIO(path) as stream:
        (record,) = Source(stream, Board(), need_score=True)
    assert isinstance(record.item, Position | InputError)
    with contextlib.suppress(InputError):
        Position.from_grid(value)
