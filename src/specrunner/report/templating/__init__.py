"""Users' text and templates, filled in within bounds."""
