"""Running tests and cases on other machines, through dagster-celery."""
