"""junit.xml: a suite for each runtime. It fails where the command's exit status does."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from liteconform.reports.answer import cost
from liteconform.reports.columns import columns, is_own_model
from liteconform.reports.terminal import incomplete
from liteconform.reports.text import explain, printable, summary
from liteconform.results import Result, Run, Status

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(run: Run) -> bytes:
    root, strict = Element("testsuites", name="liteconform", time=f"{run.seconds:.3f}"), is_own_model(run)
    for column in columns(run):
        name = printable(column.label)
        suite = SubElement(root, "testsuite", name=name, timestamp=printable(run.started[:19]))
        for result in column.results.values():
            seconds = f"{result.seconds.get('total', 0):.3f}"
            case = SubElement(suite, "testcase", classname=name, name=printable(result.case), time=seconds)
            if tag := _tag(result, strict):
                said = "; ".join(filter(None, [summary(result), cost(result)]))
                note = SubElement(case, tag, type=f"{result.verdict}, {result.status}", message=said)
                note.text = explain(result, run.deviations, with_rows=tag == "failure")
        suite.set("time", f"{sum(result.seconds.get('total', 0) for result in column.results.values()):.3f}")
    if run.partial:  # or a viewer would show a run that was cut short as green
        case = SubElement(SubElement(root, "testsuite", name="liteconform"), "testcase", name="the run is complete")
        case.set("classname", "liteconform")
        SubElement(case, "error", type="partial", message=printable(incomplete(run)))
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # which Jenkins' junit-10.xsd has on a suite alone
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _tag(result: Result, strict: bool) -> str:
    if result.status == Status.NOT_JUDGED:
        return "error"
    if not (result.safe if strict else result.ok):
        return "failure"
    return "skipped" if result.status in (Status.KNOWN, Status.MOOT) else ""
