import random

import pytest

from hiro_pipeline_tests.defs.kills import finish_and_check, kill_once, target_with_fixes


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_still_promotes_each_fix_once(tmp_path):
    target, dice = target_with_fixes(tmp_path, 2), random.Random(5)
    places = [kill_once(target, "run", dice) for _ in range(4)]
    assert any(places)
    finish_and_check(target, "run")
