import gzip
import io
import tracemalloc

import pytest

from mpisearch import InputError
from mpisearch.formats import lines
from mpisearch.formats.lines import LineReader
from mpisearch.sizes import format_size, parse_size


def read(tmp_path, content):
    (tmp_path / "input").write_bytes(content)
    return read_file(tmp_path / "input")


def read_file(path):
    with io.FileIO(path) as stream:
        return [(number, str(line)) for number, line in LineReader(stream).burst()]


@pytest.mark.parametrize("block", [4, 5, 1 << 16])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, monkeypatch, block, encoding, newline):
    monkeypatch.setattr(lines, "BLOCK", block)
    content = newline.join(["44 1", "", "453"]).encode(encoding)
    assert read(tmp_path, content) == [(1, "44 1"), (2, ""), (3, "453")]


def test_a_huge_line_is_one_error_and_is_not_held_in_memory(tmp_path):
    (tmp_path / "input").write_bytes(b"1\n" + b"4" * 20_000_000 + b"\n2")
    tracemalloc.start()
    found = read_file(tmp_path / "input")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == [(1, "1"), (2, "the line is longer than 64 KiB"), (3, "2")]
    assert peak < 1_000_000


def test_a_binary_file_is_refused(tmp_path):
    assert read(tmp_path, bytes(range(256)) * 1000) == [(1, "this is not a text file")]


def test_a_gzipped_gigabyte_line_is_given_up_in_bounded_memory(tmp_path):
    (tmp_path / "input").write_bytes(gzip.compress(b"1\n") + gzip.compress(b"4" * 10**7) * 100)
    tracemalloc.start()
    found = read_file(tmp_path / "input")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [number for number, _ in found] == [1, 2]
    assert "nothing after it was read" in found[-1][1]
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("cut", "cause"), [(lambda z: z[:-9], "cut short"), (lambda z: z[:-8] + b"12345678", "damaged")]
)
def test_damaged_gzip_is_an_error_and_no_half_line_gets_through(tmp_path, cut, cause):
    *whole, (_, error) = read(tmp_path, cut(gzip.compress(b"4453\n" * 50_000 + b"4453")))
    assert cause in error
    assert {line for _, line in whole} == {"4453"}


def test_sizes():
    assert [parse_size(s) for s in ("512M", "1.5g", "64KiB", "4096")] == [
        512 << 20,
        3 << 29,
        65536,
        4096,
    ]
    assert [format_size(n) for n in (512 << 20, 3 << 29, 12)] == ["512M", "1.5G", "12 bytes"]
    with pytest.raises(InputError, match="not an amount of memory"):
        parse_size("lots")
