from deskbot.catalogue import search


def test_finds_books_by_author():
    assert search("dickens") == ["Great Expectations", "Hard Times"]


def test_filler_alone_finds_nothing():
    assert search("the") == []
