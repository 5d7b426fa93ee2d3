"""How ideas join the queue: submitted, dropped in the inbox, or discovered."""
