"""Rules that integrate a log density in one to three dimensions."""
