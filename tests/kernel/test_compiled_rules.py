"""Compiled rules give just what Python gives, or else an error."""

import ctypes
import random
import textwrap

import pytest

from mpisearch import GamePosition, InputError
from mpisearch.kernel.compiled.integers import TOO_LARGE
from mpisearch.kernel.compiled.program import KEY, ROW_WORDS
from mpisearch.kernel.compiled.searcher import machine_code
from mpisearch.kernel.engines import CompiledEngine
from mpisearch.rules.files import import_file

GAME = """\
from mpisearch import CompiledGame
TABLE, RAGGED, FLOAT = [3, -1, 2**64 - 1, 0, 7], [(1, 2), (), (5, 2**63, 9)], 0.5
def twice(x, times=2):
    return x * times
def bits(x):
    while x:
        yield x & -x
        x &= x - 1
class Base(CompiledGame):
    def start(self): return 0, 0
    def moves(self, state): return [1]
    def play(self, state, move): return state[0] + move, 0
    def final_score(self, state): return 0 if state[0] == 5 else None
class Mine(Base):
"""
FIRST_LINE = GAME.count("\n") + 1
WORDS = [0, 1, 2, 3, 63, 64, 65, 127, 128, 2**32, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]


def load(tmp_path, source):
    (tmp_path / "mine.py").write_text(GAME + textwrap.indent(textwrap.dedent(source), "    "))
    return import_file(tmp_path / "mine.py").Mine()


def compare(tmp_path, bodies, chooser, samples):
    """Run functions of `a` and `b` both ways. Returns how many results agreed, and overflows."""
    source = "".join(
        f"def f{n}(self, a, b):\n{textwrap.indent(body, '    ')}\n" for n, body in enumerate(bodies)
    )
    # The low byte of the second word chooses the function, whose result comes back in two words.
    source += "def key(self, state):\n    a, b = state[0], state[1] >> 8\n"
    for n in range(len(bodies)):
        source += f"    if state[1] & 255 == {n}: r = self.f{n}(a, b)\n"
    source += "    return r & 2**64 - 1, r >> 64 & 2**64 - 1\n"
    source += "def moves(self, state): return ()\n"  # so that only `identify` holds them
    game = load(tmp_path, source)
    program = CompiledEngine(game).program
    identify = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * 3)(
        machine_code(program.code)[1]
    )
    row, agreed, overflows = (ctypes.c_uint64 * ROW_WORDS)(), 0, 0
    for n, body in enumerate(bodies):
        for _ in range(samples):
            a, b = (chooser.choice([*WORDS, chooser.getrandbits(64)]) for _ in "ab")
            b %= 2**56
            status = identify(a, b << 8 | n, ctypes.addressof(row))
            if status < 0 and program.faults[~status].endswith(TOO_LARGE):
                overflows += 1
                continue
            try:
                expected = getattr(game, f"f{n}")(a, b) + 0
            except (ArithmeticError, ValueError, IndexError, TypeError, UnboundLocalError):
                expected = None
            found = None if status < 0 else row[KEY] + (ctypes.c_int64(row[KEY + 1]).value << 64)
            assert found == expected, (body, a, b)
            agreed += expected is not None
    return agreed, overflows


def random_expression(chooser, depth):
    if not depth:
        return chooser.choice(["a", "a", "a", "b", "b", "(-b)", f"{chooser.choice(WORDS)}"])
    forms = [
        *(f"({{}} {sign} {{}})" for sign in [*"+-*%&|^<", "//", "<=", "==", "!=", "and", "or"]),
        *("({} << {} % 140 - 3)", "({} >> {} % 140 - 3)", "(({} << b % 200) * {} & 2**100 - 1)"),
        *("(-{})", "(~{})", "(not {})", "abs({})", "({}).bit_count()", "({}).bit_length()"),
        *("min({}, {})", "max({}, {}, {})", "({} if {} else {})", "({} > {} >= {})"),
        *("TABLE[{} % 12 - 6]", "(a, b, {})[{} % 4 - 1]", "((a, {}) < (a, {}))", "twice({})"),
    ]
    parts = [random_expression(chooser, chooser.randrange(depth)) for _ in range(3)]
    return chooser.choice(forms).format(*parts)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_random_expressions(tmp_path, seed):
    chooser = random.Random(seed)
    bodies = [f"return {random_expression(chooser, 4)}" for _ in range(80)]
    agreed, overflows = compare(tmp_path, bodies, chooser, 60)
    assert agreed > 3000
    assert overflows < 500


IDIOMS = [
    "return a & -a",
    "return ~a & 2**64 - 1",
    "return (a << b % 300) & 2**64 - 1",
    "return a * 0x9E3779B97F4A7C15 + a * a & 2**64 - 1",
    "return a >> b",
    "return -a // (b - 3) + -a % (b - 3)",
    "return sum(bit.bit_length() for bit in bits(a) if bit != 4)",
    "return any(a >> n & 1 for n in range(3, b % 70, 2)) + 2 * all([a, b])",
    "return max(x - y for x in range(b % 4) for y in range(9, x, -4))",
    "return sum(RAGGED[b % 4]) + len(RAGGED[a % 3]) + (not RAGGED[a % 3])",
    "row = RAGGED[a % 3] if b & 1 else RAGGED[b % 3]\nreturn row[-1]",
    "x, y = RAGGED[b % 3]\nreturn x - y",
    "for row in RAGGED:\n    for n in row:\n        a ^= n\nreturn a",
    "for n in range(70):\n    if n == b: break\n    if n % 3: continue\n    a += n\nreturn a + n",
    "for n in 1, b, 3:\n    a, b = b, a + n\n    n += 1\nreturn a - b + n",
    "while True:\n    a //= 3\n    if a < 5:\n        return a",
    "if a & 1:\n    c = 4\nreturn c",
    "c = None if a & 1 else b\nreturn (c is None) + 2 * (c == 0) + 4 * (c in (1, None))",
    "c = None if a & 1 else b\nreturn c + 1",
    "x, y = min((a, b), (b, a), (3, 3))\nreturn x - y",
    "n = 5\nreturn sum([n for n in range(b % 5)]) + n + (a not in TABLE)",
    "if b == 2:\n    raise ValueError('two')\nreturn int(a > b) + bool(b)",
    "return super().play((a >> 1, 0), 2)[0]",
]


def test_idioms_never_overflow(tmp_path):
    agreed, overflows = compare(tmp_path, IDIOMS, random.Random(0), 100)
    assert (agreed > 1700, overflows) == (True, 0)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("return state[0] / 2, 0", "operator is not supported"),
        ("return state[0] + FLOAT, 0", "not float"),
        ("return print(state)", "print cannot be called"),
        ("return {1: state}[move]", "`{1: state}` is not supported"),
        ("found = []", "yield its items"),
        ("self.count = 1", "only local variables"),
        ("global TABLE", "`global TABLE` is not supported"),
        ("return self.play(state, move)", "recursion"),
        ("return self.missing", "missing"),
        ("return missing", "missing is not defined"),
        ("return twice()", "missing a required argument"),
        ("return state if move else 0", "one type"),
        ("return state + state", "not a sequence"),
        ("return state[0] & 2**200, 0", "too large"),
    ],
)
def test_rules_that_do_not_compile(tmp_path, statement, reason):
    game = load(tmp_path, f"def play(self, state, move):\n    {statement}")
    with pytest.raises(InputError) as caught:
        CompiledEngine(game)
    place = f"cannot compile Mine: play ({tmp_path / 'mine.py'}, line {FIRST_LINE + 1}): "
    assert str(caught.value).startswith(place)
    assert reason in str(caught.value)


def test_a_result_of_the_wrong_type_names_its_rule(tmp_path):
    with pytest.raises(InputError, match=rf"final_score \(.*mine.py, line {FIRST_LINE + 1}\)"):
        CompiledEngine(load(tmp_path, "def final_score(self, state):\n    return state"))


def test_a_file_that_was_edited_is_not_compiled(tmp_path):
    game = load(tmp_path, "def moves(self, state): return [1, 77]")
    path = tmp_path / "mine.py"
    path.write_text(path.read_text().replace("77", "788"))
    with pytest.raises(InputError, match=r"moves \(.*has changed since"):
        CompiledEngine(game)


@pytest.mark.parametrize(
    ("rule", "result", "reason"),
    [
        ("play", "(state[0] + 1, 2 - state[0])", "2\\*\\*64 - 1, .* gives \\(4, -1\\)"),
        ("play", "(state[0] + 1, state[0] // 3 << 64)", "gives \\(4, 18446744073709551616\\)"),
        ("play", "(state[0] + 1, 6 // (3 - state[0]))", "ZeroDivisionError.*line 15, in play"),
        ("play", "(state[0] + 1, 1 << 2 - state[0])", "negative shift"),
        ("play", "(state[0] + 1, TABLE[2 * state[0]])", "IndexError"),
        ("final_score", "2 if state[0] == 3 else None", "1, 0, -1 or None, but gives 2"),
        ("moves", "range(1, 2 if state[0] < 3 else 999)", "at most 256"),
        ("moves", "[1 for _ in range(state[0] != 3)]", "neither a move nor a final score"),
    ],
)
def test_faults_are_the_same_in_python(tmp_path, solver, rule, result, reason):
    game = load(tmp_path, f"def {rule}(self, state, move=0): return {result}")
    position = GamePosition.from_moves(game)
    with pytest.raises(InputError, match=reason) as compiled:
        solver.solve(position)
    with pytest.raises(InputError) as plain:
        solver.best(position, depth=8)
    assert str(compiled.value) == str(plain.value)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [("move = move << 200 >> 200", "too large"), ("while state[0] == 3: pass", "has not ended")],
)
def test_faults_that_python_does_not_have(tmp_path, solver, statement, reason):
    game = load(tmp_path, f"def priority(self, state, move):\n    {statement}\n    return move")
    with pytest.raises(InputError, match=rf"priority \(.*line {FIRST_LINE + 1}\): .*{reason}"):
        solver.solve(GamePosition.from_moves(game))
