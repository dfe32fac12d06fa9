"""A classifier's figures: by class, by rank and by threshold, for one label a row or several."""
