"""Top-1 and top-5 accuracy of SCORES.npy against LABELS.npy, in blocks that stay in cache."""

import json
import sys

import numpy as np

scores, labels = np.load(sys.argv[1], mmap_mode="r"), np.load(sys.argv[2])
step = max(1, (1 << 20) // scores.shape[1])
top1 = top5 = 0
for first in range(0, len(scores), step):
    block, truth = scores[first : first + step], labels[first : first + step]
    top1 += int((block.argmax(axis=1) == truth).sum())
    top5 += int((np.argpartition(block, -5, axis=1)[:, -5:] == truth[:, None]).sum())
print(json.dumps({"top1": top1 / len(scores), "top5": top5 / len(scores)}))
