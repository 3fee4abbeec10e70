"""The distribution of one expression under an integrated posterior."""
