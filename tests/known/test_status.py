"""Known deviations, on MNN's real faults: green on what is understood, red on anything else."""

import json
import shutil
from pathlib import Path

import pytest

from liteconform import InputError, Session, Status, load_suite, ssd_model
from liteconform.judging.known.entries import read_known
from liteconform.results import Failure, Judgement, Verdict
from liteconform.runtimes.catalog import runtime_names
from liteconform.support.files import BUNDLED_KNOWN

APART = [[0.1, 0.1, 0.3, 0.4], [0.1, 0.6, 0.4, 0.8]]
PLAIN, BATCH, REGULAR = ssd_model(), ssd_model(batch=2), ssd_model(use_regular_nms=True)
AT_THRESHOLD = ssd_model(boxes=APART, scores=[[0.9], [0.3]])
BOTH = ssd_model(boxes=APART, scores=[[0.9], [0.3]], batch=2)

QUIRK = 'verdict = "wrong"\nquirk = "first-image-only"'
THRESHOLD = 'verdict = "wrong"\nquirk = "exclusive-score-threshold"'
REFUSAL = 'verdict = "refused"\nstage = "run"\nmessage = "use regular NMS"'


def entry(body, when="{}", versions='["3.6.1"]', name="one"):
    return (
        f'[[deviation]]\nid = "{name}"\ntitle = "T"\ncomponent = "MNN"\nversions = {versions}\nwhen = {when}\n{body}\n'
    )


@pytest.mark.parametrize(
    ("case", "known", "status"),
    [
        (BATCH, "", Status.NEW),
        (BATCH, entry(QUIRK), Status.KNOWN),
        (BATCH, entry(QUIRK, "{ batch = { min = 3 } }"), Status.NEW),
        (BATCH, entry(QUIRK, "[{ batch = 7 }, { batch = [2, 4] }]"), Status.KNOWN),
        (BATCH, entry(QUIRK + "\nunless = { batch = 2 }"), Status.NEW),
        (BATCH, entry(QUIRK + "\nsettings = { threads = 2 }"), Status.NEW),
        (BATCH, entry(QUIRK, "{ nms_score_threshold = 0.3 }"), Status.KNOWN),
        (REGULAR, entry(REFUSAL), Status.KNOWN),
        # It can't hide a different fault.
        (BATCH, entry(THRESHOLD), Status.NEW),
        (BATCH, entry('verdict = "wrong"\nmessage = "num_detections"'), Status.NEW),
        (BOTH, entry(QUIRK), Status.NEW),
        (BOTH, entry(QUIRK) + entry(THRESHOLD, name="two"), Status.KNOWN),
        (REGULAR, entry(REFUSAL.replace('"run"', '"load"')), Status.NEW),
        (REGULAR, entry(REFUSAL.replace("regular NMS", "something else")), Status.NEW),
        (REGULAR, entry(REFUSAL.replace("refused", "crash")), Status.NEW),
        # An unexpected pass is red, but a quirk is missed only where it would have shown.
        (PLAIN, entry(REFUSAL), Status.UNEXPECTED_PASS),
        (PLAIN, entry(THRESHOLD), Status.EXPECTED),
        (PLAIN, entry('verdict = "wrong"\nquirk = "boxes-as-xy"'), Status.UNEXPECTED_PASS),
        (PLAIN, entry('verdict = ["wrong", "crash"]\nmemory_unsafe = true'), Status.EXPECTED),
        (REGULAR, entry('verdict = ["wrong", "crash"]\nmemory_unsafe = true'), Status.NEW),
        # It carries forward to newer versions, where a fix is no failure, and back, where a pass is no news.
        (BATCH, entry(QUIRK, versions='["3.0.0"]'), Status.KNOWN),
        (PLAIN, entry(REFUSAL, versions='["3.0.0"]'), Status.FIXED),
        (BATCH, entry(QUIRK, versions='["99"]'), Status.KNOWN),
        (PLAIN, entry(REFUSAL, versions='["99"]'), Status.EXPECTED),
        (BATCH, entry(QUIRK + '\nfixed_in = "3.5"', versions='["3.0.0"]'), Status.NEW),
    ],
)
def test_status(tmp_path, case, known, status):
    (tmp_path / "mnn.toml").write_text(known)
    with Session(known=tmp_path) as session:
        assert session.judge(case, "mnn").status == status


@pytest.mark.parametrize(("signal", "known"), [("SIGSEGV", True), ("", False)])
def test_an_error_counts_as_a_memory_faults_crash_only_if_the_process_then_dies(tmp_path, signal, known):
    (tmp_path / "mnn.toml").write_text(entry('verdict = ["wrong", "crash"]\nmemory_unsafe = true'))
    (overrun,) = read_known(tmp_path, "mnn")
    failure = Failure(Verdict.REFUSED, "run", "IndexError: array::at", signal=signal)
    assert overrun.accounts_for(Judgement(verdict=Verdict.REFUSED, failure=failure)) == known


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (entry('verdict = "wrong"'), "deviation 'one': `quirk`, a bound or `message` is needed"),
        (entry('verdict = "wrong"\nquirk = "nope"'), "`quirk` is 'nope'"),
        (entry('verdict = ["wrong", "crash"]\nmessage = "x"'), "only with memory_unsafe"),
        (entry('verdict = "error"\nmessage = "x"'), "`verdict`: .*wrong, refused"),
        (entry(QUIRK, "{ bacth = 2 }"), "`when`: unknown key `bacth`; did you mean `batch`"),
        (entry(QUIRK, versions='["newest"]'), "`versions` must hold versions"),
        (entry(QUIRK + "\nsettings = { thread = 2 }"), "`settings`: unknown key `thread`"),
        (entry(QUIRK, '{ use_regular_nms = "true" }'), "without the quotes"),
        (entry(QUIRK) * 2, "`id` is used twice"),
        (entry(QUIRK).replace("[[deviation]]", "[deviation]"), "double brackets"),
        ("format = 2", "reads up to 1; upgrade it"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, known, message):
    (tmp_path / "mnn.toml").write_text(known)
    with pytest.raises(InputError, match=f"mnn.toml: .*{message}"):
        read_known(tmp_path, "mnn")


def test_each_shipped_file_is_a_runtimes_and_reads():
    for path in BUNDLED_KNOWN.iterdir():
        assert path.stem in runtime_names()
        assert read_known(BUNDLED_KNOWN, path.stem)


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "known").mkdir()
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/mine.toml").write_text(
        '[[case]]\ngrid = { batch = [1, 2], use_regular_nms = [false, true] }\n'
        '[[case]]\nname = "crash"\nkind = "ssd"\ndtype = "uint8"\n'
    )  # fmt: skip
    return "run", "-r", "mnn", "--suite", "cases", "--known", "known"


def test_the_update_command_turns_a_red_run_green(cli, suite, tmp_path):
    assert "3 NEW" in cli(*suite, status=1)
    assert cli(*suite, "--update-known").count("added for 1 case") == 3
    assert "3 failed as on record" in cli(*suite)
    before = (tmp_path / "known/mnn.toml").read_text()
    assert "need no change" in cli(*suite, "--update-known")
    assert (tmp_path / "known/mnn.toml").read_text() == before


def test_the_update_command_keeps_comments_and_revises_what_no_longer_holds(cli, suite, tmp_path):
    (tmp_path / "known/mnn.toml").write_text(
        "# My notes.\n"
        + entry(REFUSAL, "{ whole_model = false, batch = 1 }", name="too-wide")
        + entry(REFUSAL.replace("regular NMS", "x"), "{ batch = 1, use_regular_nms = false }", name="gone")
        + entry(REFUSAL.replace("regular NMS", "y"), "{ batch = 1, use_regular_nms = false }", '["3.0.0"]', "mended")
        + entry(REFUSAL, "{ whole_model = false, batch = 1 }", '["3.0.0"]', "half-mended").replace(
            "use regular", "TODO, use regular"
        )
        + entry(QUIRK, versions='["3.0.0"]', name="carried")
    )
    assert "the known deviation gone matched nothing" in cli(*suite, status=1)
    cli(*suite, "--update-known")
    entries = {each.id: each for each in read_known(tmp_path / "known", "mnn")}
    assert "gone" not in entries
    assert entries["too-wide"].unless == [{"case": ["mine/batch=1,use_regular_nms=false"]}]
    assert (entries["mended"].versions, entries["mended"].fixed_in) == (["3.0.0"], "3.6.1")
    assert entries["carried"].versions == ["3.0.0", "3.6.1"]
    assert (tmp_path / "known/mnn.toml").read_text().startswith("# My notes.")
    cli(*suite, "--out", "out")
    assert json.loads((tmp_path / "out/results.json").read_text())["unmatched"] == []


def test_an_update_from_part_of_the_suite_removes_nothing(cli, suite, tmp_path):
    (tmp_path / "known/mnn.toml").write_text(entry(REFUSAL, "{ whole_model = false, batch = 1 }"))
    cli(*suite, "-k", "batch=1,use_regular_nms=false", "--update-known")
    assert "1 failed as on record" in cli(*suite, "-k", "batch=1")


@pytest.mark.parametrize(
    "known",
    [
        "deviation = []",
        entry(REFUSAL, "{ whole_model = false }", '["3.0.0"]'),
        entry(REFUSAL, "{}", '["3.0.0"]').replace("when = {}\n", "") + "[deviation.when]\nwhole_model = false\n",
        entry(REFUSAL, "{ whole_model = false }") + "[deviation.unless]\nbatch = 9\n",
        entry(REFUSAL, '{ case = "mine/renamed" }'),
    ],
)
def test_an_update_for_two_settings_leaves_any_layout_of_file_readable_and_green(cli, suite, tmp_path, known):
    (tmp_path / "known/mnn.toml").write_text(known)
    cli(*suite, "-r", "mnn:threads=2", "--update-known")
    assert "matched nothing" not in cli(*suite, "-r", "mnn:threads=2")


def test_a_released_file_still_accounts_for_an_answer_that_has_a_diagnosis_now(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "released/earlier-mnn.toml", tmp_path / "mnn.toml")
    with Session(known=tmp_path) as session:
        result = session.judge(load_suite(keyword="reshape/inferred-beside-a-zero")[0], "mnn")
    assert (result.diagnosis.quirks, result.known) == (("inferred-as-zero",), ("mnn-inferred-beside-a-zero",))


def test_where_a_fault_shows_only_sometimes_it_is_known_and_a_pass_is_no_news(tmp_path):
    (tmp_path / "mnn.toml").write_text("""
        [[deviation]]
        id = "x"
        title = "x"
        component = "x"
        versions = ["3.6.1"]
        when = { case = "none" }
        sometimes = { num_classes = 3 }
        verdict = "refused"
        message = "regular NMS"
    """)
    with Session(known=tmp_path) as session:
        statuses = [session.judge(ssd_model(use_regular_nms=regular), "mnn").status for regular in (True, False)]
    assert statuses == [Status.KNOWN, Status.EXPECTED]
