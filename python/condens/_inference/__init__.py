"""How far a kernel estimate may be from the true density."""

from condens._inference.asymptotics import Asymptotics
from condens._inference.limits import Limits
from condens._inference.refit import ProportionRefit, Refit
from condens._inference.response import Inference

__all__ = ["Asymptotics", "Inference", "Limits", "ProportionRefit", "Refit"]
