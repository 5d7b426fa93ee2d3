"""`python -m hiro_pipeline` is `hiro`."""

from hiro_pipeline.cli.main import main

main()
