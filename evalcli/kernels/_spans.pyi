from evalcli.ragged import Array

def paired(
    gold: Array, gold_meaning: Array, predicted: Array, predicted_meaning: Array, offsets: Array, /
) -> tuple[Array, Array, Array, Array]: ...
