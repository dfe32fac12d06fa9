"""Scoring tags: span-f1 and viterbi."""
