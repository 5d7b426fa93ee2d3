"""The lifecycle as Dagster assets, checks and sensors."""
