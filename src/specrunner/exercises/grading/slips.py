"""The slips, under their former name."""

from specrunner.exercises.marking.slips import Slip, misread_models, misread_questions

__all__ = ["Slip", "misread_models", "misread_questions"]
