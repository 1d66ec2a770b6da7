"""The store of examples/duckdb-plugin."""

import shutil

import pytest

from support import REPO, checks, one_node

EXAMPLE = REPO / "examples/duckdb-plugin/chaos_duckdb.py"
TABLE = "create table if not exists ledger (ref text{})"
STORE = """
plugins: chaos_duckdb.py
services:
  ledger: {{kind: duckdb, path: a.duckdb, schema_sql: '{}'}}
"""


def killed(lab, table, insert, more=""):
    body = f"""
        with duckdb.connect("a.duckdb") as db:
            db.execute({table!r})
            db.execute("{insert} into ledger values ('A-17')")
    """
    graph = one_node(lab, body, top="import duckdb")
    return lab.one(f"{graph}faults: {{type: kill, at: 'node:work:end'}}\n{more}")


def test_a_file_that_we_cannot_read_and_that_is_written_again_is_no_pass(lab):
    trial = killed(lab, TABLE.format(""), "insert").trial
    assert trial.verdict == "inconclusive"
    assert "a.duckdb" in trial.reasons[0]


@pytest.mark.parametrize(
    ("key", "insert", "failed"),
    [("", "insert", ["no_duplicate_effects"]), (" primary key", "insert or ignore", [])],
)
def test_with_the_plugin_its_rows_are_judged(lab, key, insert, failed):
    shutil.copy(EXAMPLE, lab.root)
    table = TABLE.format(key)
    judged = killed(lab, table, insert, STORE.format(table))
    assert (checks(judged), judged.trial.reasons) == (failed, [])
    assert not (lab.root / "a.duckdb").exists()
