"""The posterior from Markov chains."""
