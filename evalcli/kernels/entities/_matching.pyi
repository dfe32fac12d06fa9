from evalcli.ragged import Array

def match(
    gold: Array,
    gold_offsets: Array,
    predicted: Array,
    offsets: Array,
    rule: int,
    within_type: bool,
    partners: Array,
) -> None: ...
