"""From quoted prices to each expiry's rate, forward and implied volatilities."""
