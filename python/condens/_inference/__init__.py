"""How far a kernel estimate may be from the true density."""

from condens._inference.asymptotics import Asymptotics, asymptotics
from condens._inference.limits import Limits, band, interval
from condens._inference.refit import Refit

__all__ = ["Asymptotics", "Limits", "Refit", "asymptotics", "band", "interval"]
