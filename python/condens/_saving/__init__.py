"""The one way to save a model, and the migration of older formats."""
