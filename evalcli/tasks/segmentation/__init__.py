"""mean-iou: pooled pixels, cases, surfaces, boundaries and the sweep over thresholds."""
