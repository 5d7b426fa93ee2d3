import re

IRREGULAR = {"child": "children", "mouse": "mice"}


def slug(title):
    """
    >>> slug("Hello, World!")
    'hello-world'
    """
    return "-".join(re.findall("[a-z0-9]+", title.lower()))


def plural(noun):
    if noun in IRREGULAR:
        return IRREGULAR[noun]
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")
