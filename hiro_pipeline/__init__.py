"""An unattended loop that turns bug reports into proven, promoted commits."""
