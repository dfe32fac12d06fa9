import numpy as np

from evalcli.columns import Columns, to_host, value_at
from evalcli.errors import InputError
from evalcli.formats import paths
from evalcli.formats.conll import ENDINGS
from evalcli.inputs.classes import ClassSet, load_class_names
from evalcli.inputs.emissions import count_tags, open_emission_sides
from evalcli.inputs.schemes import canonical
from evalcli.inputs.sequences import add_extents, stored_names
from evalcli.inputs.shapes import matrix, within
from evalcli.inputs.source import Batch
from evalcli.inputs.tag_files import LABEL_TOKENS
from evalcli.inputs.tag_source import TagSource
from evalcli.inputs.tokens import Tags, Tokens
from evalcli.kernels.backend import Decoded
from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges
from evalcli.result import Result, Scale
from evalcli.state import State
from evalcli.tasks import tagging
from evalcli.tasks.task import SHARE, Output, Spec, Statistic, Task
from evalcli.tasks.viterbi import figures, model
from evalcli.tasks.viterbi.settings import ViterbiSettings


class Viterbi(Task):
    name = "viterbi"
    Settings = ViterbiSettings
    sample = "sequences"
    scales = tagging.SCALES | {"mean_score": Scale(None, None), "mean_probability": SHARE}

    def __init__(self, settings: ViterbiSettings, device: str) -> None:
        super().__init__(settings, device)
        self.settings, self.scheme = settings, canonical(settings.scheme)
        self.writes_conll = paths.ending(settings.output or "") in (*ENDINGS, ".txt")
        first, second = open_emission_sides(
            settings.emissions,
            settings.labels,
            settings.lengths,
            settings.column,
            settings.labels_column,
            self.writes_conll,
        )
        self.count, bos_eos = count_tags(first), settings.include_bos_eos_tag
        given, stored = load_class_names(settings.classes), stored_names(second, "label")
        if given is None and stored and len(stored) == self.count:
            given = list(stored)
        self.names = model.tag_names(given, self.count, bos_eos, first.table.name)
        asked = settings.labels is not None or "label" in second.overrides
        label = second.table.fields.get(str(second.chosen.get("label")))
        if label and label.kind == "text" and not (self.names or asked):
            del second.chosen["label"]
            self.warnings.append(
                f"The tags in column {label.name!r} were not scored: name the ids with --classes."
            )
        # A data set may number its labels otherwise than the model does.
        own = stored and self.names and set(stored) & set(self.names)
        self.label_classes = (
            ClassSet(len(stored), stored) if stored and own else ClassSet(self.count, self.names)
        )
        if self.writes_conll and not (
            self.names and {"tokens", LABEL_TOKENS} & {*first.chosen, *second.chosen}
        ):
            raise InputError(
                f"{settings.output}: CoNLL needs tag names from --classes, and tokens from a column of text "
                "(--column tokens=NAME) or from CoNLL labels. Without them, write .parquet or .npy."
            )

        self.crf = model.load_crf(settings, self.count, self.names)
        self.warnings += model.unused_scores(settings, first.table)
        facts = {
            "labelled": "label" in second.chosen,
            "tags": self.count,
            "transitions": model.fingerprint(self.crf),
        }
        self.tags = model.scheme_tags(self.names, self.scheme, bos_eos) if self.scheme else None
        if self.tags and self.scheme:
            self.crf = model.constrained(self.crf, self.tags, self.scheme)
        # Scoring a token takes as much memory as 50 emissions, and marginals several float64 copies of them.
        growth = 1 + ("label" in second.chosen) * 50 / self.count + settings.marginals * 12
        sides = add_extents([first, second], settings.lengths, settings.token_mask)
        self.source = TagSource(sides, settings.on_duplicate, growth)
        self.notices = tagging.Notices()
        shown = ("include_bos_eos_tag", "transitions_layout", "ignore_index", "marginals", "on_duplicate")
        resolved = {"scheme": self.scheme} | {name: getattr(settings, name) for name in shown}
        self.spec = Spec(self.name, resolved, self.names, facts)

    def observe(self, batch: Batch) -> Columns:
        tokens = self._tokens(batch)
        emissions, starts = self._emissions(tokens)
        decoded = self.backend.viterbi(emissions, starts, tokens.lengths, *self.crf)
        if not np.isfinite(decoded.scores).all():
            raise self._failure(tokens, emissions, starts, decoded)
        samples: Columns = {"path": decoded.paths, "score": decoded.scores, "tokens": tokens.lengths}
        if "label" not in batch:
            last = to_host(emissions[(starts + tokens.lengths - 1)[tokens.lengths > 0]])
            samples["padded"] = np.zeros(len(batch), bool)
            samples["padded"][tokens.lengths > 0] = (last == figures.PADDING).all(axis=1)
        if self.settings.include_bos_eos_tag:
            samples["strays"] = decoded.paths.sums(decoded.paths.values >= self.count - 2)
        if self.settings.marginals:
            from evalcli.kernels.marginals import marginals

            samples["probability"], samples["marginals"] = marginals(
                to_host(emissions), starts, decoded.paths, self.crf
            )
        if "label" in batch:
            argmax = to_host(emissions.argmax(axis=1))[ranges(starts, tokens.lengths)]
            samples |= self._scored(tokens, decoded.paths, decoded.paths.with_values(argmax))
        return samples

    def _tokens(self, batch: Batch) -> Tokens:
        return Tokens(batch, "emissions", self.settings.ignore_index)

    def _emissions(self, tokens: Tokens) -> tuple[Array, Array]:
        """(rows, N) and where each sequence starts. They are copied only to close holes."""
        rows = tokens.rows("emissions")
        where = within(rows, lambda row: tokens.batch.where("emissions", row))
        emissions = (
            matrix(rows.values, self.count, where, "scores")
            if len(rows.values)
            else np.zeros((0, self.count))
        )
        if tokens.places is None:
            tokens.check("emissions")
            return emissions, rows.offsets[:-1]
        return emissions[tokens.indices("emissions")], offsets_of(tokens.lengths)[:-1]

    def _failure(self, tokens: Tokens, emissions: Array, starts: Array, decoded: Decoded) -> InputError:
        row = int(np.isfinite(decoded.scores).argmin())
        own, first = (
            to_host(emissions[starts[row] : starts[row] + tokens.lengths[row]]),
            decoded.paths.offsets[row],
        )
        if (bad := ~(own < np.inf)).any():
            token, tag = np.argwhere(bad)[0]
            return InputError(
                f"{tokens.where('emissions', first + token)}: the score of tag {tag} is "
                f"{'NaN' if np.isnan(own[token, tag]) else '+inf'}; expected a number, or -inf to forbid "
                "the tag. If this is padding, pass --lengths or --token-mask."
            )
        place = tokens.batch.where("emissions", row)
        if "id" in tokens.batch:
            place += f" (id {value_at(tokens.batch.ids, row)!r})"
        if np.isnan(decoded.scores[row]):
            return InputError(
                f"{place}: the sequence's score overflows. Scale the emissions and transitions down."
            )
        rules = f", the transitions and --scheme {self.scheme}" if self.scheme else " and the transitions"
        return InputError(
            f"{place}: the sequence has no feasible path. Between them, the emissions{rules} forbid all."
        )

    def _named(self, path: Ragged) -> Tags:
        return Tags(path, self.names or [str(index) for index in range(self.count)])

    def _scored(self, tokens: Tokens, path: Ragged, argmax: Ragged) -> Columns:
        batch, gold = tokens.batch, tokens.tags("label", self.label_classes)
        tagsets = (tagging.entity_tags(tokens, "label", gold, self.scheme), self.tags) if self.tags else None
        samples = tagging.observe(gold, self._named(path), tagsets)
        if tagsets:
            samples["notices"] = self.notices.column(
                batch, tagging.invalid_gold(tokens, gold, samples, self.scheme)
            )
        samples |= figures.of_argmax(tagging.observe(gold, self._named(argmax), tagsets))
        samples["changed"] = path.sums(path.values != argmax.values)
        return samples | {"id": batch.ids, "position": batch.positions, "digest": gold.digests()}

    def tally(self, samples: Columns) -> State:
        return figures.tally(samples)

    @classmethod
    def report(cls, spec: Spec, state: State) -> Result:
        return figures.report(spec, state)

    @classmethod
    def verify(cls, spec: Spec, state: State) -> None:
        if not state.total("sequences"):
            raise InputError("There is nothing to decode: the input has no sequences.")

    def outputs(self) -> list[Output]:
        outputs, path, scores = [], self.settings.output, self.settings.output_scores
        if path and self.writes_conll:
            from evalcli.formats.conll_writer import open_conll_writer

            outputs.append(Output(path, self._sentences, open_conll_writer))
        elif path:
            outputs.append(Output(path, self._padded if paths.ending(path) == ".npy" else self._rows))
        if scores:
            outputs.append(Output(scores, _bare_scores if paths.ending(scores) == ".npy" else _scores))
        return outputs

    def _rows(self, batch: Batch, samples: Columns) -> Columns:
        rows = {"id": batch.ids, "path": samples["path"], "score": samples["score"]}
        if self.names:
            rows["tags"] = self._named(samples["path"]).texts()
        return rows | {name: samples[name] for name in ("probability", "marginals") if name in samples}

    def _padded(self, batch: Batch, samples: Columns) -> Columns:
        tokens = self._tokens(batch)
        rows, path = tokens.rows("emissions"), samples["path"].values
        if len(path) < len(rows.values):
            path = np.full(len(rows.values), -1, path.dtype)
            path[tokens.indices("emissions")] = samples["path"].values
        return {"path": rows.with_values(path)}

    def _sentences(self, batch: Batch, samples: Columns) -> Columns:
        tokens = self._tokens(batch)
        columns = {"token": tokens.pick("tokens" if "tokens" in batch else LABEL_TOKENS)}
        if "marginals" in samples:
            shown = Strings.of(map("{:.6f}".format, samples["marginals"].values.tolist()))
            columns["marginal"] = samples["marginals"].with_values(shown)
        if "label" in batch:
            columns["gold"] = tokens.tags("label", self.label_classes).texts()
        return columns | {"predicted": self._named(samples["path"]).texts()}

    def label_digests(self, batch: Batch, samples: Columns) -> Array | None:
        return samples.get("digest")

    def summarise(self, samples: Columns) -> Columns:
        return figures.summarise(samples)

    @classmethod
    def statistic(cls, spec: Spec, summaries: Columns) -> Statistic:
        return figures.statistic(spec, summaries)

    @classmethod
    def merit(cls, spec: Spec, summaries: Columns) -> Array:
        return tagging.merit(summaries) if spec.facts["labelled"] else np.asarray(summaries["score"])


def _bare_scores(batch: Batch, samples: Columns) -> Columns:
    return {"score": samples["score"]}


def _scores(batch: Batch, samples: Columns) -> Columns:
    return {"id": batch.ids} | {name: samples[name] for name in ("score", "probability") if name in samples}
