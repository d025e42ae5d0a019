-- One running agent, terminal UI or shell. Evidence never crosses from one to another.
CREATE TABLE agents (
    id   INTEGER PRIMARY KEY,
    key  TEXT NOT NULL,
    name TEXT NOT NULL
);
CREATE INDEX agents_by_key ON agents (key);

-- One process's connection to one server. It is alive while it holds the lock on run/<id>.
CREATE TABLE links (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    agent     INTEGER NOT NULL REFERENCES agents,
    server    TEXT NOT NULL,
    server_id TEXT NOT NULL,
    cap       INTEGER NOT NULL
);
CREATE INDEX links_by_agent ON links (agent);

CREATE TABLE tools (
    digest     TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    definition TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE reads (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    agent     INTEGER NOT NULL REFERENCES agents,
    link      INTEGER NOT NULL REFERENCES links,
    thread    TEXT,
    -- 'agent', 'withheld' (over the cap, so the agent got a notice) or 'reviewer' (never evidence)
    seen_by   TEXT NOT NULL,
    tool      TEXT NOT NULL REFERENCES tools,
    arguments TEXT NOT NULL,
    verdict   TEXT NOT NULL,
    boundary  TEXT NOT NULL,
    bytes     INTEGER NOT NULL,
    -- The result is in body, or in the file results/<file>, or has been pruned.
    file      TEXT,
    body      TEXT
);
CREATE INDEX reads_by_agent ON reads (agent);
CREATE INDEX reads_that_fell_short ON reads (agent) WHERE verdict IN ('partial', 'contradictory');

-- Pruning has looked at every read up to this one. Those that kept their bodies then are in spared.
CREATE TABLE pruning (up_to INTEGER NOT NULL);
INSERT INTO pruning VALUES (0);
CREATE TABLE spared (read INTEGER PRIMARY KEY REFERENCES reads);

CREATE TABLE tickets (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    agent     INTEGER NOT NULL REFERENCES agents,
    -- The link that held it or, once it is sent, that sent it.
    link      INTEGER NOT NULL REFERENCES links,
    thread    TEXT,
    tool      TEXT NOT NULL REFERENCES tools,
    arguments TEXT NOT NULL,
    call      TEXT NOT NULL,
    reason    TEXT NOT NULL,
    summary   TEXT NOT NULL,
    grade     TEXT NOT NULL,
    state     TEXT NOT NULL,
    -- When the state last changed or the agent last waited.
    touched   INTEGER NOT NULL,
    approval  TEXT,
    -- The first ticket of the set that it was decided with. A set is sent in the order of its tickets.
    batch     INTEGER,
    note      TEXT NOT NULL DEFAULT '',
    result    TEXT,
    delivered INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX tickets_by_call ON tickets (call);
CREATE INDEX tickets_by_state ON tickets (state);

CREATE TABLE waits (
    id     INTEGER PRIMARY KEY,
    ticket INTEGER NOT NULL REFERENCES tickets,
    link   INTEGER NOT NULL REFERENCES links
);
CREATE INDEX waits_by_ticket ON waits (ticket);

-- Everything that happened to a ticket.
CREATE TABLE decisions (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    ticket    INTEGER NOT NULL REFERENCES tickets,
    kind      TEXT NOT NULL,
    who       TEXT NOT NULL,
    why       TEXT NOT NULL,
    -- The read that was disclosed, dismissed or completed.
    read      INTEGER REFERENCES reads,
    disclosed TEXT
);
CREATE INDEX decisions_by_ticket ON decisions (ticket);
CREATE INDEX decisions_by_read ON decisions (read) WHERE read IS NOT NULL;
CREATE TRIGGER decisions_are_not_changed BEFORE UPDATE ON decisions
BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;
CREATE TRIGGER decisions_are_not_deleted BEFORE DELETE ON decisions
BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;

-- A reviewer's request for a read on an agent's connection: a completion, or with no read a preview.
CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY,
    ticket    INTEGER NOT NULL REFERENCES tickets,
    read      INTEGER REFERENCES reads,
    link      INTEGER NOT NULL REFERENCES links,
    state     TEXT NOT NULL,
    note      TEXT NOT NULL DEFAULT '',
    finding   TEXT
);
CREATE INDEX jobs_by_link ON jobs (link, state);
CREATE INDEX jobs_by_ticket ON jobs (ticket);

PRAGMA user_version = 1;
