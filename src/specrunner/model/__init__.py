"""The checked graph of a scenario: names, axes, labels, supports, and its evaluation."""
