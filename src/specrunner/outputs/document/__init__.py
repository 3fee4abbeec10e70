"""What a report is made of, before it is rendered."""
