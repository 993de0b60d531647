"""What `bisect` does: tries releases one by one, saying how each went, and ends on the answer."""

from collections.abc import Callable
from dataclasses import replace

from liteconform.errors import InputError
from liteconform.judging.engine import Engine
from liteconform.judging.known.status import as_expected
from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.reports.text import printable, summary
from liteconform.results import Result, Status
from liteconform.runtimes.releases import versions_between
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.bisection.search import Bisection, Change

_SUMMARY_CHARS = 200


def bisect(
    case: Case,
    spec: RuntimeSpec,
    oldest: str,
    newest: str,
    converter: bool,
    make_engine: Callable[[], Engine],
    tell: Callable[[str], None],
) -> list[Change] | None:
    """Returns None if too few releases could be tried."""
    package, name = _what_varies(spec, converter)
    tell(f"Listing the releases of {package}")
    versions = versions_between(package, oldest, newest)

    def judge(version: str) -> Result:
        with make_engine() as engine:  # one at a time, so that their workers don't pile up
            result = engine.judge(
                case, spec.with_settings({"converter": version}) if converter else replace(spec, version=version)
            )
        tell(printable(f"{name} {version}: {'skipped' if result.status == Status.NOT_JUDGED else result.verdict}"))
        if result.problems or result.failure:
            tell(f"  {summary(result)[:_SUMMARY_CHARS]}")
        if result.repeated:
            tell(f"  {result.notes[-1]}")
        return result

    search = Bisection(versions, judge)
    changes = search.changes(from_oldest=bool(oldest))
    results, usable = search.results, search.usable
    if skipped := [version for version in versions if version not in usable]:
        tell(f"\nSkipped, since they wouldn't install, import or take our calls: {', '.join(skipped)}")
    tell("")
    if len(usable) < 2:
        tell(f"No answer: fewer than two of these releases of {name} could be tried.")
        return None
    if not changes:
        verdict = results[usable[-1]].verdict
        tell(f"No change: {name} {usable[0]} and {usable[-1]} both give {verdict}, in the same way.")
        return []

    def is_fine(version: str) -> bool:
        return as_expected(results[version].verdict, describe(case).expect)

    # Last comes the latest change between right and not, which is what people ask about.
    for change in sorted(changes, key=lambda change: is_fine(change.before) != is_fine(change.after)):
        kind = {(False, True): "Mended", (True, False): "Broken"}.get((is_fine(change.before), is_fine(change.after)))
        tell(_sentence(kind or "Changed", name, change, results[change.before], results[change.after]))
    return changes


def _what_varies(spec: RuntimeSpec, converter: bool) -> tuple[str, str]:
    """The package, and what to call it."""
    adapter = spec.adapter
    if spec.python or spec.ssh or not adapter.packages:
        raise InputError(f"{spec} isn't installed by liteconform, so there are no releases to choose among")
    if converter and not adapter.converter:
        raise InputError(f"{spec.name} has no separate converter; drop --converter")
    if spec.converter if converter else spec.version:
        raise InputError(f"{spec} fixes the version that is to vary; use --from and --to")
    return (adapter.converter, adapter.converter) if converter else (adapter.packages[0], spec.name)


def _sentence(kind: str, name: str, change: Change, before: Result, after: Result) -> str:
    gap = f" ({', '.join(change.between)} in between couldn't be tried)" * bool(change.between)
    otherwise = " in another way" * (before.verdict == after.verdict)
    return (
        f"{kind} between {name} {change.before} ({before.verdict}) and {change.after} ({after.verdict}{otherwise}){gap}"
    )
