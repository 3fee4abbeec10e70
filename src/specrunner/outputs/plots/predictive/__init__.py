"""Plots of the data beside what the model predicts."""
