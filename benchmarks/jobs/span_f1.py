from pathlib import Path

import numpy as np
from harness import Job, Race, cached, peer

TOKENS = 2_000_000
TYPES = ("PER", "LOC", "ORG", "MISC")


def write_files(folder: Path, copies: int) -> None:
    """Sentences of 20 tokens on average, a sixth of them in entities, and a tagger that errs on 2%."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(
        ["".join(rng.choice(letters, size)) for size in rng.integers(1, 10, 20_000)], object
    )
    words = vocabulary[rng.integers(len(vocabulary), size=TOKENS)]
    last = rng.random(TOKENS) < 1 / 20

    # Runs of one to three tokens, each an entity or not. Tag 0 is O, and then come each type's B and I.
    sizes = rng.choice([1, 1, 1, 2, 2, 3], TOKENS)
    run = np.repeat(np.arange(TOKENS), sizes)[:TOKENS]
    kind = np.where(rng.random(TOKENS) < 1 / 6, rng.integers(len(TYPES), size=TOKENS), -1)[run]
    opens = (np.diff(run, prepend=-1) > 0) | np.roll(last, 1)
    gold = np.where(kind < 0, 0, 2 + 2 * kind - opens)
    names = np.array(["O", *(f"{prefix}-{name}" for name in TYPES for prefix in "BI")], object)
    predicted = np.where(rng.random(TOKENS) < 0.02, rng.integers(len(names), size=TOKENS), gold)

    endings = np.array(["\n", "\n\n"], object)[last.astype(int)]
    endings[-1] = "\n\n"
    for name, tags in (("gold", gold), ("predicted", predicted)):
        text = "".join(words + "\t" + names[tags] + endings)
        with open(folder / f"{name}.conll", "w") as file:
            for _ in range(copies):
                file.write(text)


def two_files(scale: int) -> Race:
    folder = cached(f"conll-{TOKENS}-x{scale}", lambda folder: write_files(folder, scale))
    predicted, gold = folder / "predicted.conll", folder / "gold.conll"
    return Race(["span-f1", predicted, "--labels", gold], peer("seqeval_f1", predicted, gold))


JOBS = [Job("span-f1", "seqeval", 0.1, two_files)]
