"""The loop operation: values that follow from their own past, one step of time after another."""
