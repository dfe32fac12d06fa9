"""JUnit XML: a suite for each job, and a test case for each gate."""

from functools import partial
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalcli.figures import totals
from evalcli.reports import layout, runs
from evalcli.reports.text import gate_sentence, plain, warnings
from evalcli.result import JobResult, Result, RunResult


def render(document: Result | RunResult, _all_classes: bool) -> str:
    root = Element("testsuites", name="evalcli")
    root.extend([_suite(job) for job in runs.as_jobs(document)])
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    for element in root.iter():
        element.attrib = {key: plain(value) for key, value in element.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(job: JobResult) -> Element:
    result = job.result or Result()
    suite = Element("testsuite", name=job.name, time=f"{result.run.seconds:.3f}")
    case = partial(SubElement, suite, "testcase", classname=f"evalcli.{job.name}", time="0")
    properties = SubElement(suite, "properties")
    for key, value in totals(result).items():
        SubElement(properties, "property", name=key, value="" if value is None else str(value))
    for gate in result.gates:
        # The name holds no figure, so that a CI server can follow the case from build to build.
        test, sentence = case(name=f"{gate.kind} {gate.name}"), gate_sentence(gate, result)
        if gate.passed:
            _add(test, "system-out", [sentence])
        else:
            _add(test, "failure", [sentence], message=sentence, type=gate.kind)
    if job.error is not None:
        test = case(name=job.command)
        _add(test, "error", job.error.split("\n"), message=job.error, type=f"exit {job.exit_code}")
    elif not result.gates:
        case(name=job.command)  # some servers reject a report without tests
    _add(suite, "system-out", layout.inputs(result))
    _add(suite, "system-err", warnings(result, job.error))
    return suite


def _add(parent: Element, tag: str, lines: list[str], **attributes: str) -> None:
    if lines:
        SubElement(parent, tag, attributes).text = "\n".join(map(plain, lines))
