"""Whether a file's first lines condemn it, so that it gets one error and not one for each line."""

import re
from collections.abc import Sequence

from mpisearch.batch import readers
from mpisearch.batch.records import NO_SCORE, Reading, Record, position_in
from mpisearch.batch.tables import read_json_line
from mpisearch.errors import InputError
from mpisearch.positions.marking import Contradiction, Question
from mpisearch.positions.position import Position
from mpisearch.positions.record import OBJECT_KEYS, foreign_part
from mpisearch.rules.board import Board

_POSITION_START = re.compile(r"""[\s"'=<]*(\w|-(?![-.\w]))""")
_JSON_KEY = re.compile(rf'(?i)"\s*({"|".join(OBJECT_KEYS)})\s*"\s*:')


def is_foreign(lines: Sequence[str], reader: object, board: Board) -> bool:
    """Whether few lines look like positions, or they are a table whose header we do not know."""
    if reader is read_json_line:
        return 4 * sum(bool(_JSON_KEY.search(line)) for line in lines) < len(lines)
    if not lines or not isinstance(reader, readers.PlainLines):
        return False
    starts = (line.partition("#")[0] for line in lines if _POSITION_START.match(line))
    widths = {len(re.findall(r"[,;|\t]", line.rstrip(",;|\t "))) for line in lines}
    is_table = len(widths) == 1 and 0 not in widths and foreign_part(lines[0], board)
    return bool(is_table) or 4 * sum(not foreign_part(line, board) for line in starts) < len(lines)


def fault_of_file(head: Sequence[Record], reading: Reading, *, is_sample: bool) -> Record | None:
    """The one error to give for a file that starts so. Without `is_sample`, only for its marks.

    A row with equal counts of stones fits any guess at the mover. So doubt in other rows, unless
    most of those that can show it are sound, means that such a row may be misread.
    """
    errors = [(record.line, error) for record in head if (error := error_in(record, reading))]
    questions = [each for each in errors if isinstance(each[1], Question)]
    contradictions = [each for each in errors if isinstance(each[1], Contradiction)]
    sound = sum(record.item.ply % 2 for record in head if isinstance(record.item, Position))
    if not questions and len(contradictions) > sound:
        questions = contradictions
    if questions or (is_sample and len(errors) == len(head) > 1):
        line, cause = (questions or errors)[0]
        rest = "" if questions else f"; none of the first {len(head)} positions can be read"
        return Record(line, InputError(f"{cause}{rest}"))
    return None


def error_in(record: Record, reading: Reading) -> InputError | None:
    """What is wrong with a record, including moves that are otherwise left for a worker."""
    try:
        if isinstance(record.item, str):
            reading.game.read_moves(record.item, zero_based=reading.zero_based)
        else:
            position_in(record.item, reading.board, reading.zero_based)
    except InputError as error:
        return error
    return InputError(NO_SCORE) if reading.need_score and not record.expected else None
