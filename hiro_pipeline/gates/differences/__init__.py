"""Old against new: inputs near those of the project's tests run on both sides, and what differs is shown."""
