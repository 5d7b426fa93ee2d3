-- The views are the interface. The tables behind them may change between releases.
-- No stored column is a list: DuckDB 1.0 cannot read one that a later version wrote with only empty lists.
CREATE SCHEMA hiro_snapshot;

CREATE TABLE hiro_snapshot.events AS
FROM read_json(getvariable('folder') || '/events', format = 'newline_delimited', columns = {
    seq: 'BIGINT', at_ms: 'BIGINT', kind: 'TEXT', idea_id: 'TEXT', summary: 'TEXT', body: 'JSON'
});

CREATE TEMP TABLE nested AS
FROM read_json(getvariable('folder') || '/stories', format = 'newline_delimited', maximum_object_size = 268435456, columns = {
    id: 'TEXT', rank: 'INTEGER', title: 'TEXT', state: 'TEXT', outcome_category: 'TEXT', reason: 'TEXT',
    obstacle: 'TEXT', attempts: 'INTEGER', lane: 'INTEGER', severity: 'TEXT', priority: 'INTEGER',
    occurrences: 'INTEGER', private: 'BOOLEAN', idea_merit_evaluated: 'BOOLEAN', body: 'TEXT', replay: 'JSON',
    candidates: 'STRUCT(
        number INTEGER, strategy TEXT, origin TEXT, summary TEXT, base_commit TEXT, changed_files TEXT[],
        diff TEXT, isolation TEXT, candidate_packet TEXT,
        gates STRUCT(name TEXT, outcome TEXT, reason TEXT, measured DOUBLE, "limit" DOUBLE)[],
        tries STRUCT(seconds DOUBLE)[],
        measurements STRUCT(suite TEXT, runs STRUCT(side TEXT, score DOUBLE, p95_ms DOUBLE)[])[],
        checkpoints STRUCT(minute DOUBLE, "at" TIMESTAMP, cleared BOOLEAN)[]
    )[]'
});

CREATE TABLE hiro_snapshot.stories AS SELECT * EXCLUDE (candidates) FROM nested;

CREATE TEMP VIEW candidates AS
SELECT id AS idea_id, generate_subscripts(candidates, 1) AS candidate, unnest(candidates, max_depth := 2)
FROM nested;

CREATE VIEW events AS
SELECT seq, epoch_ms(at_ms) AS happened_at, kind, idea_id, summary, body FROM hiro_snapshot.events;
COMMENT ON VIEW events IS 'One row for each event in the ledger';

CREATE VIEW ideas AS
SELECT stories.*, submitted_at, updated_at
FROM hiro_snapshot.stories JOIN (
    SELECT idea_id AS id, epoch_ms(arg_min(at_ms, seq)) AS submitted_at, epoch_ms(arg_max(at_ms, seq)) AS updated_at
    FROM hiro_snapshot.events GROUP BY idea_id
) USING (id);
COMMENT ON VIEW ideas IS 'One row for each idea, as it stands';

CREATE TABLE hiro_snapshot.attempts AS
SELECT
    idea_id, candidate, number AS attempt, strategy, origin, summary, base_commit,
    to_json(changed_files) AS changed_files, diff, len(tries) AS tries, isolation, candidate_packet AS packet
FROM candidates;
CREATE VIEW attempts AS SELECT * REPLACE (changed_files::TEXT[] AS changed_files) FROM hiro_snapshot.attempts;
COMMENT ON VIEW attempts IS 'One row for each frozen candidate';

CREATE TABLE hiro_snapshot.gates AS
SELECT idea_id, candidate, gate.name AS gate, gate.outcome, gate.reason, gate.measured, gate."limit" AS allowed
FROM (SELECT idea_id, candidate, unnest(gates) AS gate FROM candidates);
CREATE VIEW gates AS SELECT * FROM hiro_snapshot.gates;
COMMENT ON VIEW gates IS 'One row for each answer that a gate gave on a candidate';

CREATE TABLE hiro_snapshot.measurements AS
SELECT idea_id, candidate, suite, generate_subscripts(runs, 1) AS run, unnest(runs, max_depth := 2)
FROM (SELECT idea_id, candidate, unnest(measurements, max_depth := 2) FROM candidates);
CREATE VIEW measurements AS SELECT * FROM hiro_snapshot.measurements;
COMMENT ON VIEW measurements IS 'One row for each run of a case suite in a paired evaluation';

CREATE TABLE hiro_snapshot.checkpoints AS
SELECT idea_id, candidate, stop.minute, stop."at" AS finished_at, stop.cleared
FROM (SELECT idea_id, candidate, unnest(checkpoints) AS stop FROM candidates);
CREATE VIEW checkpoints AS SELECT * FROM hiro_snapshot.checkpoints;
COMMENT ON VIEW checkpoints IS 'One row for each canary checkpoint';

CREATE VIEW promotions AS
SELECT idea_id, commit_id, promoted_at, CASE WHEN next_kind = 'reverted' THEN next_at END AS reverted_at
FROM (
    SELECT
        idea_id, kind, body ->> 'commit' AS commit_id, epoch_ms(at_ms) AS promoted_at,
        lead(kind) OVER in_turn AS next_kind, epoch_ms(lead(at_ms) OVER in_turn) AS next_at
    FROM hiro_snapshot.events WHERE kind IN ('promoted', 'reverted')
    WINDOW in_turn AS (PARTITION BY idea_id ORDER BY seq)
) WHERE kind = 'promoted';
COMMENT ON VIEW promotions IS 'One row for each commit that the governor put on the branch';
