"""What builders are told. The wording is in the templates beside this file."""
