"""The CSV of `scale`, and the tables and plots that are made from it."""

import json
from dataclasses import replace

import pytest
from helpers import ROOT, run
from samples import RESULTS_VERSION_1

from mpisearch import Board, InputError
from mpisearch.cli.commands.plot import print_json, print_table
from mpisearch.cli.main import make_parser
from mpisearch.study.measurements import append, read_measurements, start_file
from mpisearch.study.plots import METRICS, draw_scaling, save
from mpisearch.study.summary import summarize
from mpisearch.study.trial import Trial, Workload, processor_in

VERSION_2 = """\
format_version,workload,scaling,variant,simulated,ranks,workers,tables,oversubscribed,score,\
seconds,nodes,jobs,busy_seconds,busiest_seconds,master_seconds,processor,mpi,date,leaders,\
leader_seconds
2,"7x6 connect-4, empty",strong,,False,1,1,1,False,-1,8.0,1000,5,8.0,8.0,0.0,Xeon,MPICH 4.3.0,\
2026-03-01T14:05:09Z,0,0.0
2,"7x6 connect-4, empty",strong,,False,8,8,1,False,-1,2.0,1234,50,9.5,2.0,0.2,Xeon,MPICH 4.3.0,\
2026-03-02T09:00:00Z,2,1.0
"""
NEW_COLUMNS = (
    "experiment,network,messages,message_bytes,useful_share,extra_share,communication_share,"
    "idle_share,master_share,lost_share,miss"
)
SHARES = {"useful": 0.8, "communication": 0.04, "idle": 0.1, "master": 0.05, "lost": 0.01}
NEW_CELLS = "x1,,0,0" + ",0.0" * 7
VERSION_3 = (
    VERSION_2.replace("\n2,", "\n3,")
    .replace("\n", f",{NEW_CELLS}\n")
    .replace(NEW_CELLS, NEW_COLUMNS, 1)
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.csv"


def read(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_measurements(path)


@pytest.fixture
def old(path):
    return read(path, RESULTS_VERSION_1)


@pytest.fixture
def new(path):
    return read(path, VERSION_2)


def changed(runs, **fields):
    return [replace(each, **fields) for each in runs]


def test_median_is_compared_with_median(old):
    ((one, two),) = (series.points for series in summarize(old))
    assert (one.seconds, one.speedup, one.lowest_speedup, one.highest_speedup) == (3, 1, 0.75, 1.5)
    assert (two.speedup, two.efficiency, two.busy, two.master_load) == (1.5, 0.75, 0.75, 0.1)
    assert (two.extra_nodes, two.oversubscribed, two.balance) == (pytest.approx(0.1), True, 0.75)


def test_the_baseline_is_the_fastest_median_and_not_the_luckiest_run(old):
    lucky = [replace(old[0], variant="split", seconds=seconds) for seconds in (1, 6, 6)]
    default, split = summarize([*old, *lucky, replace(old[2], variant="split", seconds=4)])
    assert [(p.speedup, p.own_speedup) for p in split.points] == [(0.5, 1), (0.75, 1.5)]
    assert default.title == "7x6 connect-4, empty, speculative"


def speedups(runs):
    return {s.name.partition("empty")[2]: s.points[-1].speedup for s in summarize(runs)}


@pytest.fixture
def two_commands(new):
    """A real comparison in which alphabeta is fastest, and a simulation without it."""
    one, eight = new
    real = [replace(one, variant="alphabeta", seconds=0.5), one, eight]
    return real, [replace(one, seconds=17), replace(eight, simulated=True)]


def test_a_point_keeps_the_baseline_that_it_was_measured_against(two_commands, path):
    real, simulated = two_commands
    path.unlink()
    start_file(path)
    for each in changed(simulated, experiment="a") + changed(real, experiment="b"):
        append(path, each)
    assert speedups(read_measurements(path)) == {
        ", against speculative, simulated": 8.5,
        ", against alphabeta": 0.25,
        ", alphabeta, against alphabeta": 1,
    }


def test_rows_of_version_2_keep_their_baseline_too(two_commands, path):
    def version_2(runs):
        path.unlink(missing_ok=True)
        start_file(path)
        for each in runs:
            append(path, each)
        return read(path, path.read_text().replace("\n3,", "\n2,"))

    real, simulated = two_commands
    for runs in version_2(real + simulated), version_2(real) + version_2(simulated):
        assert sorted(speedups(runs).values()) == [0.25, 1, 8.5]


def test_a_slow_day_does_not_change_a_speedup(new):
    slow = [replace(each, seconds=each.seconds * 10, experiment="slow") for each in new]
    ((_, eight),) = (series.points for series in summarize(new + slow))
    assert (eight.runs, eight.lowest_speedup, eight.speedup, eight.highest_speedup) == (2, 4, 4, 4)


@pytest.mark.parametrize("held_up", [{"lost_share": 0.75, "useful_share": 0.25}, {"miss": -0.75}])
def test_a_simulation_is_compared_with_processor_time(new, held_up):
    """The baseline took 8 s, and had a core for 2 s of them."""
    one = replace(new[0], **{"useful_share": 1.0} | held_up)
    (simulated,) = summarize([one, replace(new[1], simulated=True, seconds=0.5)])
    assert [(p.seconds, p.speedup) for p in simulated.points] == [(2, 1), (0.5, 4)]
    assert simulated.points[0].node_seconds == one.node_seconds
    assert [p.seconds for p in summarize([one, new[1]])[0].points] == [8, 2]


def test_weak_scaling_is_named_and_has_no_speedup_column(old, capsys):
    print_json(changed(old, scaling="weak"))
    (series,) = json.loads(capsys.readouterr().out)["series"]
    assert (series["name"], series["scaling"]) == ("7x6 connect-4, empty, weak scaling", "weak")
    assert [point["efficiency"] for point in series["points"]] == [1, 1.5]
    assert series["points"][1]["extra_nodes"] == pytest.approx(-0.45)
    print_table(changed(old, scaling="weak"))
    table = capsys.readouterr().out
    assert ("weak scaling" in table, "speedup" in table) == (True, False)


def test_the_leaders_load_is_shown_if_there_are_leaders(old, new, capsys):
    print_table(new)
    _, headings, _, one, eight, _, caption = capsys.readouterr().out.splitlines()
    assert headings.endswith("master load  leader load")
    assert [line.split()[-2:] for line in (one, eight)] == [["0%", "-"], ["10%", "25%"]]
    assert caption == "Measured on Xeon; MPI: MPICH 4.3.0; 2026-03-01 to 2026-03-02"
    print_table(old)
    assert "leader" not in capsys.readouterr().out


def command(*words):
    arguments = make_parser(words[0]).parse_args(map(str, words))
    arguments.run(arguments)


@pytest.fixture
def sweep(new, monkeypatch, tmp_path, capsys):
    """Runs `scale` on made-up measurements, in which alphabeta is fastest. Returns its output."""

    def scale(*words, **changes):
        def launch(trial, ranks, hostfile):
            nodes = 100 if trial.settings.algorithm == "alphabeta" else 400
            fields = {"variant": trial.variant, "ranks": ranks, "workers": ranks, "nodes": nodes}
            made = replace(new[0], seconds=nodes / ranks / 3, **fields)
            shares = {f"{name}_share": share for name, share in SHARES.items()}
            return replace(made, **shares | changes)

        monkeypatch.setattr(Trial, "launch", launch)
        command("scale", "--output", tmp_path / "sweep.csv", *words)
        return capsys.readouterr()

    return scale


def test_a_sweep_is_one_table_in_the_order_asked_for_and_prints_again(sweep, tmp_path, capsys):
    lists = "--split-depth", "4,3", "--schedule", "static,dynamic", "--job-nodes", "auto,99"
    table = sweep("--algorithm", "split,alphabeta,jamboree,speculative", *lists).out
    assert [line.split("  ")[0] for line in table.splitlines() if " 1  " in line[:40]] == [
        "split, split depth 4, static",
        "split, split depth 4, dynamic",
        "split, split depth 3, static",
        "split, split depth 3, dynamic",
        "alphabeta",
        "jamboree, split depth 4",
        "jamboree, split depth 3",
        "speculative, job nodes auto",
        "speculative, job nodes 99",
    ]
    assert (table.count("efficiency"), table.count("on one rank: alphabeta.")) == (1, 1)
    command("plot", tmp_path / "sweep.csv")
    assert capsys.readouterr().out == table


def test_the_file_has_the_shares_of_the_final_baseline(sweep, tmp_path):
    split, _ = json.loads(sweep("--algorithm", "split,alphabeta", "--json").out)["series"]
    expected = SHARES | {"useful": 0.2, "extra": 0.6}
    assert split["points"][1]["time_shares"] == pytest.approx(expected)
    runs = read_measurements(tmp_path / "sweep.csv")
    assert [each.shares for each in runs if each.variant == "split"] == [expected] * 6


@pytest.mark.parametrize(
    ("changes", "busy"),
    [
        ({}, False),
        ({"lost_share": 0.3}, True),
        ({"miss": -0.3}, True),
        ({"lost_share": 0.3, "seconds": 0.001}, False),
        ({"lost_share": 0.3, "oversubscribed": True}, False),
    ],
)
def test_a_busy_machine_is_reported_and_too_many_ranks_are_not_taken_for_one(sweep, changes, busy):
    assert ["machine was busy" in text for text in sweep(**changes)] == [busy, busy]


def test_a_narrow_terminal_gets_every_column(sweep, monkeypatch):
    wide = sweep().out
    monkeypatch.setattr("mpisearch.cli.terminal.is_terminal", lambda _: True)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    narrow = sweep().out
    assert max(map(len, narrow.splitlines())) <= 80
    assert {word for word in wide.split() if word.isascii()} <= set(narrow.split())


def test_a_sweep_that_outgrows_one_host_is_one_curve(new):
    one, eight = new
    (series,) = summarize([one, eight, replace(eight, ranks=32, tables=2)])
    assert [point.ranks for point in series.points] == [1, 8, 32]
    assert len(summarize([one, eight, replace(eight, tables=2)])) == 2
    assert len(summarize([one, eight, replace(eight, network="latency 5 us")])) == 2


def test_a_swept_setting_is_an_axis_and_shares_are_stacked(sweep, tmp_path, old):
    sweep("--job-nodes", "10,1000,100,auto")
    runs = changed(read_measurements(tmp_path / "sweep.csv"), workload="my file, job nodes 7")
    metrics = ["balance", "extra-nodes", "shares"]
    curves, bars = draw_scaling(runs, metrics).subfigs
    for axes, value in zip(curves.axes, (0.5, 0), strict=True):
        (curve,) = axes.containers
        assert curve.lines[0].get_xydata().tolist() == [[10, value], [100, value], [1000, value]]
    ends = [each[0].get_x() + each[0].get_width() for each in bars.axes[0].containers]
    assert ends == pytest.approx([0.8, 0.8, 0.84, 0.94, 0.99, 1])
    with pytest.raises(InputError, match="did not measure the shares"):
        draw_scaling(old, ["shares"])


def test_processors_and_libraries_are_kept_apart(old, new):
    others = replace(new[1], processor="Xeon + EPYC", seconds=1), replace(new[1], mpi="Open MPI 5")
    found = {
        series.name.partition("empty, ")[2]: series.points[-1].speedup
        for series in summarize([*old, *new, *others])
    }
    assert found == {
        "on an unrecorded processor": 1.5,
        "on Xeon, MPICH 4.3.0": 4,
        "on Xeon + EPYC, MPICH 4.3.0": 8,
        "on Xeon, Open MPI 5": 4,
    }
    with pytest.raises(InputError, match="on one rank of EPYC"):
        summarize([*old, *new, replace(new[1], processor="EPYC")])


def test_the_name_of_a_processor():
    x86 = "cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon  Gold\npower management:\n\n"
    assert processor_in(x86 + "model name\t: other\n") == "Xeon Gold (family 6, model 85)"
    arm = "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n"
    assert processor_in(arm).endswith(" (implementer 0x41, part 0xd0c)")


def test_strong_and_weak_scaling_never_share_axes(new):
    runs = [*new, *changed(new, scaling="weak"), replace(new[1], simulated=True, seconds=4)]
    strong, weak = draw_scaling(runs, METRICS[:3]).subfigs

    def curves(part):
        """For each panel: the ideal, and then each series."""
        panels = ([a.lines[0], *(bars.lines[0] for bars in a.containers)] for a in part.axes)
        return [[list(line.get_ydata()) for line in lines] for lines in panels]

    assert curves(strong) == [
        [[1, 8], [1, 4], [1, 2]],
        [[1, 1], [1, 0.5], [1, 0.25]],
        [[8, 1], [8, 2], [8, 4]],
    ]
    assert curves(weak) == [[[1, 1], [1, 4]], [[8, 8], [8, 2]]]
    assert strong.get_suptitle().startswith("Strong scaling, partly simulated")
    assert strong.legends[0].texts[-1].get_text().endswith(", simulated")
    assert weak.get_suptitle().startswith("Weak scaling:")


def test_users_text_stays_text_in_a_plot(new, tmp_path):
    name = "$\\broken{$ <b>&\x1b"
    save(draw_scaling(changed(new, workload=name, processor=name), ["time"]), tmp_path / "plot.svg")
    text = (tmp_path / "plot.svg").read_text()
    assert ("&lt;b&gt;" in text, "<b>" in text, "\x1b" in text) == (True, False, False)


def test_version_2_is_read_and_version_3_written(new, tmp_path):
    last = new[-1]
    assert (last.processor, last.mpi, last.date) == ("Xeon", "MPICH 4.3.0", "2026-03-02T09:00:00Z")
    assert (last.leaders, last.leader_seconds) == (2, 1)
    start_file(copy := tmp_path / "copy.csv")
    for each in changed(new, experiment="x1"):
        append(copy, each)
    assert copy.read_text() == VERSION_3
    assert [each.experiment for each in read_measurements(copy)] == ["x1", "x1"]


@pytest.mark.parametrize("text", [RESULTS_VERSION_1, VERSION_2, VERSION_3], ids=["1", "2", "3"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_new_runs_are_added_to_old_ones(path, new, text, encoding):
    text = text.rstrip().replace("empty", "café…").replace("\n", "\r\n") + ",my note"
    earlier = read(path, text, encoding)
    for each in new:
        start_file(path)
        append(path, each)
    assert read_measurements(path) == [*earlier, *new]
    name = r"caf\xe9\x85" if encoding == "cp1252" else "café…"
    assert earlier[0].workload == f"7x6 connect-4, {name}"
    assert b"my note" in path.read_bytes()


def test_a_file_as_a_spreadsheet_saves_it(path, new):
    saved = (
        VERSION_2.replace(",", ";")
        .replace("4; empty", "4, empty")
        .replace("False", "FALSE")
        .replace(".0;", ",0;")
        .replace("9.5", "9,5")
        .replace("1000", "1,00E+03")
        .replace("4.3,0", "4.3.0")
    )
    assert read(path, f"My runs;;\n;;\n{saved};;\n", "utf-16") == new
    assert read(path, saved.replace(";", "\t")) == new


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("my,own\n1,2\n", "not a file of results"),
        (RESULTS_VERSION_1.replace("\n1,", "\n4,"), "line 2: .* not '4'"),
        (RESULTS_VERSION_1.replace("\n1,", "\n2,"), "line 2: .* lacks the column processor"),
        (RESULTS_VERSION_1.replace("4.0,1000", "nan,1000"), "line 2: seconds cannot be"),
        (RESULTS_VERSION_1.replace("4.0,1000", '"4,125",1000'), "line 2: seconds cannot be"),
        (RESULTS_VERSION_1.replace("1000", "1.000"), "line 2: nodes cannot be"),
        (RESULTS_VERSION_1.replace("False,2,2", "False,0,2"), "line 4: ranks .* from 1 up"),
        (RESULTS_VERSION_1.replace("1000", '"1,000"'), "line 2: nodes .* no separator"),
        (RESULTS_VERSION_1[:-20], "line 4"),
        (RESULTS_VERSION_1.replace("nodes,jobs", "jobs,nodes"), "choose a new --output"),
    ],
)
def test_other_files_are_refused_and_left_alone(path, content, cause):
    path.write_text(content)
    with pytest.raises(InputError, match=cause):
        start_file(path)
    assert path.read_text() == content


def test_a_workload_names_its_game(tmp_path):
    (tmp_path / "sum.py").write_text(
        "from mpisearch import Hexapawn\n"
        "class Sum(Hexapawn):\n"
        "    def __str__(self): return '=1+1'\n"
    )
    names = {
        ("hexapawn", (4, 3)): "4x3 hexapawn, start",
        (f"{ROOT}/examples/nim.py:Nim", None): "Nim (nim.py), start",
        (f"{tmp_path}/sum.py:Sum", None): "game =1+1 (sum.py:Sum), start",
        (f"{tmp_path}/sum.py:Sum", (4, 3)): "4x3 =1+1 (sum.py:Sum), start",
    }
    assert {key: str(Workload(Board(), game=key[0], sides=key[1])) for key in names} == names
    assert str(Workload(Board(), "33", zero_based=True)) != str(Workload(Board(), "33"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--game", "hexapawn", "--lines-per-rank", 2], "connect only"),
        (["--plot", "a.png", "--show", "sped"], "choose from speedup, efficiency, time"),
        (["--plot", "a.png", "--output", "a.png"], "also the output"),
        (["--hostfile", "missing"], "does not exist"),
    ],
)
def test_a_bad_experiment_writes_nothing(tmp_path, words, cause):
    result = run("scale", *words, cwd=tmp_path)
    assert (result.returncode, cause in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_stored_file_of_version_3_keeps_its_two_experiments():
    runs = read_measurements(ROOT / "tests/released/scale-3.csv")
    first, second = runs[0].experiment, runs[-1].experiment
    assert first != second
    assert [(each.experiment, each.variant, each.ranks) for each in runs] == [
        (first, "alphabeta", 1),
        (first, "", 1),
        (first, "", 2),
        (second, "", 1),
        (second, "", 2),
    ]
