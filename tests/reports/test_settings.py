import pytest

from evalcli.errors import InputError
from evalcli.reports.settings import GateSettings, ReportSettings


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (GateSettings, {"min": {"top1": float("nan")}}, "--min top1=nan.*finite"),
        (GateSettings, {"max": {"ece": float("inf")}}, "--max ece=inf.*finite"),
        (GateSettings, {"max_drop": {"top1": 0.1}}, "needs --baseline"),
        (ReportSettings, {"json": "-", "csv": "-"}, "--json and --csv both write to standard output"),
        (ReportSettings, {"json": "out", "html": "./out"}, "--json and --html both write"),
        (ReportSettings, {"markdown": ""}, "--markdown is empty"),
    ],
)
def test_refused(kind, values, message):
    with pytest.raises(InputError, match=message):
        kind(**values)
