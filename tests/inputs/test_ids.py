"""Pairing predictions with labels that were saved apart."""

import numpy as np
import pytest

import evalcli
from tests.classifier import EXPECTED, IDS, LABELS, LOGITS, PREDICTED, ROWS, SHUFFLE, Saver, frame, scored

NUMBERS = np.arange(ROWS)


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


def shuffled(**columns):
    return frame(**columns).iloc[SHUFFLE].reset_index(drop=True)


KEYS = {
    "id": ({"id": IDS}, {"id": IDS}),
    "other case": ({"Image ID": NUMBERS}, {"image_id": NUMBERS}),
    "two usual names": ({"id": IDS}, {"file_name": IDS}),
    "numbers and text": ({"id": NUMBERS}, {"id": NUMBERS.astype(str)}),
    "numbers and floats": ({"id": NUMBERS}, {"id": NUMBERS * 1.0}),
    "leading zeros": ({"id": [f"{row:04}" for row in NUMBERS]},) * 2,
    "beyond 64 bits": ({"id": [str(10**22 + row) for row in range(ROWS)]},) * 2,
    "named like a key": ({"PassengerId": NUMBERS},) * 2,
    "any shared column": ({"url": IDS},) * 2,
    "two unusual names": ({"picture": IDS}, {"source": IDS}),
    "idx and id": ({"idx": NUMBERS}, {"id": NUMBERS}),
}


@pytest.mark.parametrize("ending", ["parquet", "csv"])
@pytest.mark.parametrize("name", KEYS)
def test_shuffled_tables_are_joined(save, name, ending):
    mine, theirs = KEYS[name]
    predictions, labels = frame(**mine, logits=LOGITS), shuffled(**theirs, label=LABELS)
    result = evalcli.accuracy(save.table(predictions, ending), save.table(labels, ending), batch_size=7)
    assert scored(result) == EXPECTED
    assert not result.warnings


def test_uuids_stored_as_bytes_are_joined(save):
    uuids = [bytes([200 - row]) * 16 for row in range(ROWS)]
    output = save.path("csv")
    result = evalcli.accuracy(
        frame(id=uuids, pred=PREDICTED), shuffled(id=uuids, label=LABELS), output=output
    )
    assert scored(result) == EXPECTED
    assert "c8" * 16 in (save.folder / output).read_text()


def test_a_submission_and_its_solution_need_no_usual_names():
    submission = frame(PassengerId=NUMBERS, Survived=PREDICTED)
    assert scored(evalcli.accuracy(submission, shuffled(PassengerId=NUMBERS, Survived=LABELS))) == EXPECTED


def test_a_row_number_does_not_outrank_a_real_key():
    predictions, labels = frame(url=IDS, pred=PREDICTED), shuffled(url=IDS, label=LABELS)
    assert scored(evalcli.accuracy(predictions.reset_index(), labels.reset_index())) == EXPECTED


def test_shuffled_indexes_are_joined(save):
    predictions, labels = frame(pred=PREDICTED).iloc[::-1].iloc[SHUFFLE], frame(label=LABELS).iloc[SHUFFLE]
    result = evalcli.accuracy(
        save.table(predictions), save.table(labels, "csv"), labels_column={"id": "column 1"}
    )
    assert scored(result) == EXPECTED
    assert scored(evalcli.accuracy(save.table(predictions), save.table(labels, "csv"))) == EXPECTED


@pytest.mark.parametrize(("ending", "warning"), [("csv", "joined on the data"), ("parquet", "by position")])
def test_one_shuffled_index_is_ambiguous(save, ending, warning):
    files = (
        save.table(frame(pred=PREDICTED[SHUFFLE]), ending),
        save.table(frame(label=LABELS).iloc[SHUFFLE], ending),
    )
    assert warning in "".join(evalcli.accuracy(*files).warnings)
    result = evalcli.accuracy(*files, column={"id": "none"})
    assert (scored(result), result.warnings) == (EXPECTED, [])


def test_a_shared_column_in_another_order_shows_that_rows_do_not_line_up():
    with pytest.raises(evalcli.InputError, match=r"'site' in different orders.*id=none"):
        evalcli.accuracy(frame(site=NUMBERS % 3, pred=PREDICTED), shuffled(site=NUMBERS % 3, label=LABELS))


@pytest.mark.parametrize(
    ("mine", "theirs", "message"),
    [
        (
            NUMBERS[2:],
            NUMBERS,
            "2 of 80 ids in labels have no partner in predictions: 'img_000.jpg', 'img_001.jpg'",
        ),
        (NUMBERS, NUMBERS[:-1], "1 of 80 ids in predictions have no partner in labels: 'img_079.jpg'"),
        (
            np.r_[NUMBERS, 5, 6],
            NUMBERS,
            "predictions: 2 rows repeat.*'img_005.jpg'.*row 80.*--on-duplicate first",
        ),
        (NUMBERS, np.r_[NUMBERS, 5], "labels: 1 rows repeat"),
    ],
)
def test_missing_extra_and_repeated_ids(mine, theirs, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(
            frame(id=IDS[mine], pred=PREDICTED[mine]), frame(id=IDS[theirs], label=LABELS[theirs])
        )


def test_a_missing_id_is_located(save):
    table = frame(id=np.where(NUMBERS == 9, None, IDS), pred=PREDICTED, label=LABELS)
    with pytest.raises(evalcli.InputError, match="line 11: the id is missing"):
        evalcli.accuracy(save.table(table, "csv"))


def test_the_first_of_repeated_rows_counts_and_unlabelled_rows_are_counted():
    wrong = (LABELS[:4] + 1) % 12
    predictions = frame(id=np.r_[NUMBERS, 0, 1, 2, 3, 98, 99], pred=np.r_[PREDICTED, wrong, 0, 0])
    labels = frame(id=np.r_[99, 98, SHUFFLE], label=np.r_[np.nan, np.nan, LABELS[SHUFFLE]])
    result = evalcli.accuracy(predictions, labels, on_duplicate="first", on_invalid="skip", batch_size=9)
    assert scored(result) == EXPECTED
    assert (result.counts["duplicates"], result.counts["skipped"]) == (4, 2)


def test_numbered_batches_follow_their_numbers_against_one_file(tmp_path):
    for number, batch in enumerate(np.split(LOGITS, 16)):
        np.save(tmp_path / f"batch_{number}.npy", batch)
    result = evalcli.accuracy(tmp_path, LABELS)
    assert scored(result) == EXPECTED
    assert "9 before 10" in result.warnings[0]
