"""Decode EMISSIONS.npy under TRANSITIONS.npy with the compiled loop behind hmmlearn's `decode`."""

import json
import sys

import numpy as np
from hmmlearn._hmmc import viterbi

emissions = np.load(sys.argv[1], mmap_mode="r")
transitions = np.exp(np.load(sys.argv[2]).astype(np.float64))  # it takes the logarithm itself
start = np.ones(len(transitions))
scores = [viterbi(start, transitions, sequence.astype(np.float64))[0] for sequence in np.asarray(emissions)]
print(json.dumps({"mean_score": np.mean(scores), "sequences": len(scores)}))
