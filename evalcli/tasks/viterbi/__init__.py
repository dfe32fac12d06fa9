"""The best path through each sequence's emissions, and how good it is."""

from evalcli.tasks.viterbi.task import Viterbi

__all__ = ["Viterbi"]
