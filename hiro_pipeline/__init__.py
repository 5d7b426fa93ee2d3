"""An unattended loop that turns bug reports into proven, promoted commits."""

__version__ = "0.1.0"
