"""Mean IoU of PREDICTIONS.npy against LABELS.npy with CLASSES classes, image by image."""

import json
import sys

import numpy as np

predictions, labels = (np.load(path, mmap_mode="r") for path in sys.argv[1:3])
classes = int(sys.argv[3])
correct, either = np.zeros((2, classes), np.int64)
for predicted, truth in zip(predictions, labels, strict=True):
    if classes <= 255:
        scored = truth != 255
        cells = classes * truth[scored].astype(np.intp) + predicted[scored]
        matrix = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
        correct += matrix.diagonal()
        either += matrix.sum(axis=0) + matrix.sum(axis=1)
    else:  # the matrix would not fit in memory, and 255 is a class
        correct += np.bincount(truth[truth == predicted], minlength=classes)
        either += np.bincount(truth.ravel(), minlength=classes)
        either += np.bincount(predicted.ravel(), minlength=classes)
present = either > 0
print(json.dumps({"miou": np.mean(correct[present] / (either - correct)[present])}))
