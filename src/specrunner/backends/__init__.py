"""The methods that turn a model into a posterior."""
