"""Prediction from the nearest objects, under a distance that is learned from the decision."""
