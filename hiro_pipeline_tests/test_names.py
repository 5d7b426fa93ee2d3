import re
from collections import Counter
from pathlib import Path

import hiro_pipeline


def test_no_two_classes_share_a_name():
    sources = (file.read_text(encoding="utf-8") for file in Path(hiro_pipeline.__file__).parent.rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert [name for name, times in names.items() if times > 1] == []
