# The demo, on the synthetic files in sample_data/. The jobs here are every command but inspect,
# which scores nothing and so is no job:
#
#   evalcli run configs/demo.yaml
#   evalcli inspect sample_data/classification/predictions.parquet
#
# Keys are the flags with underscores, and paths are relative to this file. It writes no file;
# add --html report.html or --json report.json for one. See docs/config.md.

jobs:
  animals:
    command: accuracy
    predictions: ../sample_data/classification/predictions.parquet
    classes: ../sample_data/classification/classes.txt
    by: site
    calibration: true
    confidence_interval: true
    min:
      top1: 0.85
      top1@site:night: 0.7
    max:
      ece: 0.1

  candidate:
    command: compare accuracy
    a: ../sample_data/classification/predictions.parquet
    b: ../sample_data/classification/candidate.parquet
    classes: ../sample_data/classification/classes.txt
    fail_if_worse: true

  halves:
    command: merge
    states: ../sample_data/classification/shards
    min:
      top1: 0.85

  payments:
    command: accuracy
    predictions: ../sample_data/fraud/test.csv
    positive_class: fraud
    auc: true
    at_precision: 0.8
    min:
      recall_at_precision: 0.5

  streets:
    command: mean-iou
    predictions: ../sample_data/segmentation/predictions
    labels: ../sample_data/segmentation/labels
    classes: ../sample_data/segmentation/classes.txt
    min:
      miou: 0.7
      iou[person]: 0.5

  scenes:
    command: panoptic
    predictions: ../sample_data/panoptic/predictions.json
    labels: ../sample_data/panoptic/truth.json
    min:
      pq: 0.6
      pq_things: 0.4

  boxes:
    command: nms
    detections: ../sample_data/detection/detections.parquet
    iou_threshold: 0.5

  objects:
    command: mean-ap
    detections: ../sample_data/detection/results.json
    labels: ../sample_data/detection/truth.json
    errors: true
    at_precision: 0.9
    min:
      ap: 0.6
      ap50[*]: 0.7

  decoding:
    command: viterbi
    emissions: ../sample_data/tagging/emissions.parquet
    transitions: ../sample_data/tagging/transitions.npy
    classes: ../sample_data/tagging/tags.txt
    scheme: bio
    min:
      f1: 0.9

  entities:
    command: span-f1
    predictions: ../sample_data/tagging/tagged.conll
    min:
      f1: 0.75

  offsets:
    command: span-f1
    predictions: ../sample_data/tagging/pipeline.jsonl
    labels: ../sample_data/tagging/annotated.jsonl
    partial: true
    min:
      partial_f1: 0.8
