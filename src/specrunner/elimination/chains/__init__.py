"""Chains taken out of a joint density in time linear in their length."""
