"""Whatever a runtime does costs one case, and never the run."""

import socket

import pytest

from liteconform import Session, Status, Verdict, ssd_model

pytestmark = [pytest.mark.usefixtures("with_fakes"), pytest.mark.cold]
FAULTY, SOUND = ssd_model(max_detections=7), ssd_model()


@pytest.mark.parametrize("stage", ["convert", "load", "run"])
@pytest.mark.parametrize(
    ("fault", "verdict", "message"),
    [
        ("segfault", Verdict.CRASH, "killed by SIGSEGV"),
        ("abort", Verdict.CRASH, "killed by SIGABRT"),
        ("exit", Verdict.CRASH, "exited with status 0"),
        ("sys-exit", Verdict.CRASH, "exited with status 7"),
        ("refuse", Verdict.REFUSED, "ValueError: no such operator"),
        ("mutter", Verdict.REFUSED, "unsupported \ufffd"),
    ],
)
def test_a_failure_has_its_stage_and_cause(fault, stage, verdict, message):
    with Session() as session:
        runtime = f"faulty:fault={fault},stage={stage}"
        result = session.judge(FAULTY, runtime)
        assert (result.verdict, result.failure.stage, result.status) == (verdict, stage, Status.NEW)
        assert message in result.failure.message
        assert session.judge(SOUND, runtime).verdict == Verdict.PASS


@pytest.mark.parametrize(
    ("fault", "limits", "verdict", "message"),
    [
        ("hang", {"timeout": 1.5}, Verdict.TIMEOUT, "no answer within 1.5 s"),
        ("babble", {"timeout": 1.5}, Verdict.TIMEOUT, "no answer within 1.5 s"),
        ("hog", {"memory_mib": 300}, Verdict.CRASH, "over 300 MiB"),
        ("kill-host", {}, Verdict.ERROR, "the worker"),
    ],
)
def test_a_runaway_is_stopped(fault, limits, verdict, message):
    with Session(**limits) as session:
        result = session.judge(FAULTY, f"faulty:fault={fault}")
        assert result.verdict == verdict
        assert message in result.failure.message
        assert len(result.failure.log) <= 3000
        assert session.judge(SOUND, f"faulty:fault={fault}").verdict == Verdict.PASS


@pytest.mark.parametrize("fault", ["flood", "read-stdin"])
def test_the_standard_streams_are_the_runtimes_to_use(fault, capfd):
    with Session() as session:
        assert session.judge(FAULTY, f"faulty:fault={fault}").verdict == Verdict.PASS
    assert capfd.readouterr() == ("", "")


def test_a_slip_in_an_adapter_is_our_error_and_no_refusal():
    with Session() as session:
        result = session.judge(FAULTY, "faulty:fault=slip")
    assert (result.verdict, result.status) == (Verdict.ERROR, Status.NOT_JUDGED)


def test_what_one_case_does_to_memory_never_reaches_the_next():
    with Session() as session:
        assert [
            session.judge(case, "liar:lie=scribble").verdict
            for case in (SOUND, ssd_model(max_detections=7, inputs=["sparse"]), SOUND)
        ] == [Verdict.PASS] * 3


def test_a_wrong_answer_is_not_lost_to_a_later_crash():
    with Session() as session:
        result = session.judge(SOUND, "liar:lie=then-crash")
    assert (result.verdict, result.input, result.failure.verdict) == (Verdict.WRONG, 0, Verdict.CRASH)


def test_a_fault_that_does_not_repeat_is_kept_and_marked(tmp_path):
    with Session() as session:
        result = session.judge(SOUND, f"liar:lie=once,file={tmp_path / 'lied'}")
    assert result.verdict == Verdict.WRONG
    assert result.notes == ("Not repeatable: two runs gave wrong and pass.",)


@pytest.mark.parametrize(
    ("runtime", "message"), [("broken", "libbroken.so"), ("doomed", "SIGABRT\nillegal instruction set")]
)
def test_a_runtime_that_does_not_start_is_unavailable(runtime, message):
    with Session() as session:
        result = session.judge(SOUND, runtime)
    assert (result.verdict, result.ok) == (Verdict.UNAVAILABLE, False)
    assert message in result.failure.message


def test_workers_have_no_network_where_they_say_so():
    with socket.create_server(("127.0.0.1", 0)) as server, Session() as session:
        result = session.judge(SOUND, f"caller:port={server.getsockname()[1]}")
        (pool,) = session._engine._pools.values()
        assert ("connected" not in result.failure.message) == pool.hello()["offline"]


def test_a_folder_named_like_a_module_is_no_runtime(tmp_path, monkeypatch):
    (tmp_path / "ai_edge_litert.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    with Session() as session:
        assert session.judge(SOUND, "litert").verdict == Verdict.PASS
