"""The `anomaly` check, and the forecast that it holds a figure to."""

from gatepost.engine.checks.anomaly.check import Anomaly

__all__ = ["Anomaly"]
