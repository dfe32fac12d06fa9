from importlib import import_module

import pytest

from evalcli.kernels.numpy import NumpyBackend
from tests.conftest import ROOT
from tests.kernels.conftest import ISAS, on_isa
from tests.kernels.cuda.batches import OPERATORS, batch, plain

SOURCES = sorted(path.relative_to(ROOT) for path in ROOT.glob("evalcli/**/*.cpp"))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_every_module_was_built(native, source):
    name = ".".join([*source.parent.parts, f"_{source.stem}"])
    assert import_module(name).__file__.endswith((".so", ".pyd"))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("operator", OPERATORS)
def test_instruction_sets_agree_to_the_bit(native, operator, isa):
    for seed in range(5):
        ours, reference = (getattr(backend, operator) for backend in (on_isa(native, isa), NumpyBackend()))
        assert plain(ours(*batch(operator, seed))) == plain(reference(*batch(operator, seed)))
