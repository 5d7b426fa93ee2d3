from hiro_pipeline.git.trees import changes_between, draft


def test_changes_are_a_checkouts_and_are_stored_back_as_they_were(make_target):
    target = make_target({".gitattributes": "*.dat filter=packed\n*.bat text eol=crlf\n"})
    target.git("config", "filter.packed.clean", "base64")
    target.git("config", "filter.packed.smudge", "base64 -d")
    repository, base = target.project.repository, target.head
    target.commit({"day.dat": "30", "run.bat": b"go\r\n"})
    fixed = target.head
    # The attributes are the tree's own, whatever is checked out.
    target.commit({".gitattributes": None})

    changes = changes_between(repository, base, fixed)

    assert (repository.file(fixed, "day.dat"), repository.file(fixed, "run.bat")) == (b"MzA=\n", b"go\n")
    assert [change.after for change in changes] == [b"30", b"go\r\n"]
    with draft(repository, base) as index:
        index.take_changes(changes)
        assert index.tree() == repository.tree_of(fixed)
