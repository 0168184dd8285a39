"""Choosing a strength: grids, splits, scores, sample-size scaling, rules, leave-one-out."""
