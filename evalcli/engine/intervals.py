"""An interval for each of one model's metrics, by the best method that holds for it."""

from evalcli.columns import Columns
from evalcli.engine.resample import bootstrap_interval, draw
from evalcli.engine.settings import Resampling
from evalcli.errors import examples
from evalcli.result import Interval, Result
from evalcli.samples import Spec
from evalcli.state import State
from evalcli.stats import normal
from evalcli.stats.proportions import wilson
from evalcli.tasks import task_type


def add_intervals(
    result: Result, spec: Spec, state: State, kept: Columns, resampling: Resampling, workers: int
) -> None:
    """`kept` are the state's summaries."""
    task, level = task_type(spec.command), resampling.confidence_level
    proportions, (summaries, counts) = task.proportions(spec, result), task.to_resample(spec, state, kept)
    draws = draw(task, [(spec, summaries)], resampling, workers, counts)[0] if summaries else {}
    terms = task.delong_terms(spec, summaries) if summaries else {}
    lacking = []
    for name, value in result.metrics.items():
        if name in proportions:
            result.intervals[name] = Interval(*wilson(*proportions[name], level), level, "wilson")
        elif value is not None and name in terms:
            error = normal.standard_error(terms[name])
            result.intervals[name] = Interval(
                *normal.interval(value, error, level, 0.0, 1.0), level, "delong"
            )
            if not error:
                result.warnings.append(
                    f"The interval of {name} has no width, since no sample varies it. It shows no certainty."
                )
        elif value is not None and name in draws:
            result.intervals[name] = bootstrap_interval(draws[name], resampling)
        elif value is not None and counts is not None:
            lacking.append(name)
    if lacking:
        reason = (
            "a state or checkpoint holds no samples to resample. Make it anew with --confidence-interval."
        )
        result.warnings.append(f"There is no interval for {examples(lacking)}: {reason}")
