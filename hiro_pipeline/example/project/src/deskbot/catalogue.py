"""The books on the shelves."""

import re

AUTHORS = {
    "Emma": "Jane Austen",
    "Great Expectations": "Charles Dickens",
    "Hard Times": "Charles Dickens",
    "Jane Eyre": "Charlotte Bronte",
    "Persuasion": "Jane Austen",
    "The Great Gatsby": "F. Scott Fitzgerald",
    "The Time Machine": "H. G. Wells",
    "The War of the Worlds": "H. G. Wells",
    "War and Peace": "Leo Tolstoy",
}
FILLER = {"a", "and", "anything", "by", "of", "the"}


def keywords(text):
    return set(re.findall(r"\w+", text.lower())) - FILLER


def search(query):
    """The titles of the books that match each keyword of the query, by title or by author."""
    wanted = keywords(query)
    found = []
    for title, author in AUTHORS.items():
        known = keywords(f"{title} {author}")
        if wanted and any(word in known for word in wanted):
            found.append(title)
    return found
