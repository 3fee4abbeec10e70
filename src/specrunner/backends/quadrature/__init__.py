"""The posterior from elimination, with a grid over whatever remains."""
