"""Evaluating a few-shot network on episodes."""
