"""TRUTH.json PREDICTIONS.json: panoptic quality from hotcoco."""

import json
import os
import sys

from hotcoco.panoptic import pq_compute

answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # it prints its own summary

found = pq_compute(sys.argv[1], sys.argv[2])
groups = {"": "All", "_things": "Things", "_stuff": "Stuff"}
with answer:
    json.dump(
        {key + end: found[name][key] for end, name in groups.items() for key in ("pq", "sq", "rq")}, answer
    )
