"""JUnit XML: a suite for each job, and a test case for each gate."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalcli.reports import layout
from evalcli.reports.figures import totals
from evalcli.reports.text import gate_sentence, plain, plain_lines
from evalcli.result import JobResult, Result, RunResult


def render(document: Result | RunResult) -> str:
    root = Element("testsuites", name="evalcli")
    root.extend([_suite(job) for job in layout.as_jobs(document)])
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(job: JobResult) -> Element:
    suite = Element("testsuite", name=plain(job.name))

    def case(name: str) -> Element:
        return SubElement(
            suite, "testcase", classname=f"evalcli.{plain(job.name)}", name=plain(name), time="0"
        )

    if job.result is not None:
        suite.set("time", f"{job.result.run.seconds:.3f}")
        properties = SubElement(suite, "properties")
        for key, value in totals(job.result).items():
            SubElement(properties, "property", name=plain(key), value="" if value is None else str(value))
        for gate in job.result.gates:
            # The name holds no figure, so that a CI server can follow the case from build to build.
            test, sentence = case(f"{gate.kind} {gate.name}"), gate_sentence(gate)
            if gate.passed:
                SubElement(test, "system-out").text = sentence
            else:
                SubElement(test, "failure", message=sentence, type=gate.kind).text = sentence
    if job.error is not None:
        error = SubElement(case(job.command), "error", message=plain(job.error), type=f"exit {job.exit_code}")
        error.text = plain_lines(job.error)
    elif suite.find("testcase") is None:
        case(job.command)  # some servers reject a report without tests
    if job.result is not None and job.result.warnings:
        SubElement(suite, "system-err").text = "\n".join(map(plain, job.result.warnings))
    _count(suite)
    return suite


def _count(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
