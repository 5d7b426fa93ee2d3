"""The ledger's tables. `ideas` and `pipeline` only summarise `events`, and can be rebuilt from it."""

FORMAT_VERSION = 2

TABLES = f"""
CREATE TABLE meta AS SELECT {FORMAT_VERSION} AS format_version;
CREATE TABLE events (
    seq BIGINT, at_ms BIGINT, kind TEXT, idea_id TEXT, packet TEXT, body TEXT, previous TEXT, hash TEXT
);
CREATE TABLE ideas (
    id TEXT, identity TEXT, title TEXT, state TEXT, category TEXT, attempts INTEGER, rank BIGINT[],
    active BOOLEAN, in_line BOOLEAN, tried_under TEXT[], standing TEXT, seal TEXT
);
CREATE TABLE pipeline (seq BIGINT, hash TEXT, standing TEXT, seal TEXT);
"""

EVENT_ROW = """{
    "seq": "BIGINT", "at_ms": "BIGINT", "kind": "TEXT", "idea_id": "TEXT", "packet": "TEXT", "body": "TEXT",
    "previous": "TEXT", "hash": "TEXT"
}"""
IDEA_ROW = """{
    "id": "TEXT", "identity": "TEXT", "title": "TEXT", "state": "TEXT", "category": "TEXT",
    "attempts": "INTEGER", "rank": ["BIGINT"], "active": "BOOLEAN", "in_line": "BOOLEAN",
    "tried_under": ["TEXT"], "standing": "TEXT"
}"""

EVENT_HASH = "sha256(concat_ws(' ', previous, seq, at_ms, kind, idea_id, packet, body))"
IDEA_SEAL = """sha256(concat_ws(' ', id, identity, title, state, category, attempts, rank::TEXT,
    active, in_line, tried_under::TEXT, standing))"""
PIPELINE_SEAL = "sha256(concat_ws(' ', seq, hash, standing))"
