"""The risk-neutral density q, from Heston's model or from no model."""
