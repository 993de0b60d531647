"""Collects the suite's results as pytest reports them, and ends the session with the matrix and the report files.

Like the plugin, it imports the harness only once there is a result.
"""

from __future__ import annotations

import shutil
import time
from typing import TYPE_CHECKING

import pytest

from liteconform.errors import HarnessError

if TYPE_CHECKING:
    from liteconform.reports.journal import Journal


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.started, self.records, self.lines = config, time.time(), list[str](), list[str]()
        self.journal: Journal | None = None
        self.unanswered: dict[str, list[str]] = {}
        """The tests that passed without a right answer, by what happened."""

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        how = getattr(report, "liteconform_passed_by", "")
        return ("passed", ".", f"PASSED ({how})") if how and report.passed else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (how := getattr(report, "liteconform_passed_by", "")) and report.passed:
            self.unanswered.setdefault(how, []).append(report.nodeid)
        if record := vars(report).pop("liteconform_record", None):
            from liteconform.testing.summary import journal_for

            self.records.append(record)
            self.journal = self.journal or journal_for(self.config, self.started)
            self.journal.add(record.encode())

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self.records:
            from liteconform.reports import files, findings, table, terminal
            from liteconform.testing.summary import run_of

            stopped = bool(session.shouldfail or session.shouldstop) or exitstatus == pytest.ExitCode.INTERRUPTED
            run = run_of(self.records, self.started, self.config, stopped)
            self.lines = [
                table.for_terminal(run, shutil.get_terminal_size((160, 24)).columns),
                *findings.unchecked_lines(run, by_name=self.config.option.verbose > 0),
                *terminal.closing_lines(run),
            ]
            try:
                if self.config.option.liteconform_out:
                    files.write_reports(run, self.config.option.liteconform_out)
            except HarnessError as error:
                self.lines.append(f"Error: {error}")
                session.exitstatus = pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        passed = [
            f"{len(tests)} passed without a right answer ({how}): {tests[0]}{' and others' if tests[1:] else ''}"
            for how, tests in self.unanswered.items()
        ]
        if passed or self.lines:
            terminalreporter.section("liteconform")
            terminalreporter.line("\n".join([*passed, *self.lines]))
