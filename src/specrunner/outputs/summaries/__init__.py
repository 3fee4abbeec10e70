"""Tables of answers, summaries and predictions."""
