"""Trainings and the model versions that they give."""
