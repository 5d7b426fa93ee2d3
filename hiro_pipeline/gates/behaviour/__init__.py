"""The `behaviour` gate, and the hollow version of a patch that it tries the tests on."""
