"""Engines aggregate rows, apply a holdout, and look values up. None knows an encoding by name."""
