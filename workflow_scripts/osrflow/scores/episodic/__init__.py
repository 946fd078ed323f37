"""Scores for few-shot episodes, each with `score(test, val) -> (episodes, queries)`."""
