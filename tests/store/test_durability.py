"""What reaches the disk and when, seen through a stand-in for fsync."""

import errno
import fcntl
import os
import stat
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import eventually, load_journal, run

from mpisearch import Board, StorageError
from mpisearch.games.connect import connect_game
from mpisearch.rules.connect import rules
from mpisearch.rules.reachable import layers
from mpisearch.store import files
from mpisearch.store import journal as journals
from mpisearch.store.book import Book
from mpisearch.store.entries import Checkpoint
from mpisearch.store.journal import Journal

STATES = [rules(Board()).canonical(state) for state in list(layers(rules(Board()), 4))[-1]]


class Disk:
    def __init__(self):
        self.sizes = {}  # of each inode, when it was last synced
        self.listings = []  # of each folder that was synced
        self.threads = set()
        self.before_file = self.before_folder = lambda descriptor: None

    def fsync(self, descriptor):
        self.threads.add(threading.current_thread())
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            self.before_folder(descriptor)
            self.listings.append({entry.name: entry.inode() for entry in os.scandir(descriptor)})
        else:
            self.before_file(descriptor)
            self.sizes[status.st_ino] = status.st_size

    def holds(self, path):
        """Whether all of the file would outlast a power cut."""
        status = path.stat()
        named = any(listing.get(path.name) == status.st_ino for listing in self.listings)
        return named and self.sizes.get(status.st_ino) == status.st_size


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def record(journal, *states, root=False):
    journal.record([(state, 0, 1, 10**6) for state in states], root=root)


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", (disk := Disk()).fsync)
    return disk


@pytest.fixture
def journal(disk, tmp_path, monkeypatch):
    monkeypatch.setattr(journals, "SYNC_SECONDS", 0.02)
    monkeypatch.setattr(journals, "KEPT_BOUNDS", 10)
    opened = Journal(tmp_path / "run.journal", connect_game(Board()))
    assert eventually(lambda: disk.holds(opened.path))
    yield opened
    opened.close()


def test_the_last_record_is_synced_by_another_thread(disk, journal):
    for state in STATES[:2]:
        record(journal, state)
        assert eventually(lambda: disk.holds(journal.path))
    record(journal, *STATES[2:30])
    journal.close()
    assert disk.holds(journal.path)
    assert load_journal(journal.path).lines == 11
    assert threading.current_thread() not in disk.threads


def test_records_go_on_during_a_slow_compaction_and_are_kept(disk, journal):
    old, reached, released = journal.path.stat().st_ino, threading.Event(), threading.Event()

    def stall(descriptor):
        if os.fstat(descriptor).st_ino != old:
            reached.set()
            assert released.wait(20)

    disk.before_file = stall
    record(journal, *STATES[:30])
    assert reached.wait(20)
    record(journal, STATES[30])
    journal.save_checkpoint(Checkpoint("late"))
    assert STATES[30] in load_journal(journal.path).bounds
    released.set()
    assert eventually(lambda: journal.path.stat().st_ino != old and disk.holds(journal.path))
    contents = load_journal(journal.path)
    assert (contents.lines, contents.checkpoint.options) == (13, "late")
    assert STATES[30] in contents.bounds


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE])
def test_a_failed_sync_is_reported_once_by_a_later_record(disk, journal, number):
    disk.before_file = failing(number)
    with pytest.raises(StorageError, match=os.strerror(number)):
        eventually(lambda: record(journal, STATES[0]))
    record(journal, STATES[1])
    assert not journal._open
    assert list(load_journal(journal.path).bounds) == STATES[:1]


def test_a_failed_sync_is_reported_by_close(disk, journal):
    disk.before_file = failing(errno.EIO)
    record(journal, STATES[0])
    with pytest.raises(StorageError, match="cannot write the journal"):
        journal.close()


def test_nothing_is_written_after_a_failed_write(journal, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space"):
        patch.setattr(journals, "write_all", failing(errno.ENOSPC))
        record(journal, STATES[0])
    record(journal, STATES[1])
    assert load_journal(journal.path).lines == 1


def test_nothing_is_written_after_close(journal):
    journal.close()
    record(journal, STATES[0])
    journal.save_checkpoint(Checkpoint(""))
    assert load_journal(journal.path).lines == 1


def test_threads_lose_no_root_across_compactions(journal):
    def work(state):
        record(journal, state, root=True)
        journal.save_checkpoint(Checkpoint(""))
        assert journal.known(state) == (0, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, STATES))
        list(pool.map(Journal.close, [journal] * 4))
    contents = load_journal(journal.path)
    assert contents.bounds.keys() == set(STATES)
    assert contents.lines <= len(STATES) + 20


def test_a_journal_left_open_is_synced_at_exit(tmp_path):
    script = (
        "import os, pathlib, mpisearch; from mpisearch.store.journal import Journal\n"
        "os.fsync = lambda descriptor: print(os.path.isfile(descriptor))\n"
        "Journal(pathlib.Path('run.journal'), mpisearch.Position().any_game)"
    )
    assert run(python=["-c", script], cwd=tmp_path).stdout.split() == ["False", "True"]


def test_a_book_and_its_name_are_synced(disk, tmp_path):
    book, path = Book.from_scores(Board(), 0, {(0, 0): 1}), tmp_path / "book"
    disk.before_folder = failing(errno.EINVAL)
    book.save(path)
    assert Book.load(path) == book
    disk.before_folder = failing(errno.EIO)
    with pytest.raises(StorageError, match="cannot write"):
        book.save(path)
    disk.before_folder = bool
    book.save(path)
    assert disk.holds(path)


def test_on_macos_the_drive_is_told_to_empty_its_cache(tmp_path, monkeypatch):
    drive, full_sync, real = Disk(), 51, fcntl.fcntl

    def macos_fcntl(file, command, *rest):
        return drive.fsync(file) if command == full_sync else real(file, command, *rest)

    monkeypatch.setattr(files, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", full_sync, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", macos_fcntl)
    Journal(tmp_path / "journal", connect_game(Board())).close()
    assert drive.holds(tmp_path / "journal")
    files.replace_file(book := tmp_path / "book", b"first")
    assert drive.holds(book)

    drive.before_file = failing(errno.ENOTSUP)  # a network drive
    files.replace_file(book, b"second")
    drive.before_file = failing(errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        files.replace_file(book, b"third")
    assert book.read_bytes() == b"second"
