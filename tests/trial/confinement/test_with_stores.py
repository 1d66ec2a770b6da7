import pytest

from support import checks, one_node

TOP = "import pathlib, sqlite3, subprocess\nHERE = pathlib.Path(__file__).parent"
INSERT = "with sqlite3.connect({}) as db:\n    db.execute('insert into orders values (1)')"
FILES, SQLITE = "kind: files, path: exports", "kind: sqlite, path: shop.db, setup: schema.sql"


def killed(lab, body, services):
    lab.write("exports/log.txt", "")
    lab.write("schema.sql", "create table orders (amount);")
    more = "faults: {type: kill, at: 'node:work:end'}\n"
    return lab.one(one_node(lab, body, top=TOP) + more + services)


@pytest.mark.parametrize(
    ("body", "service"),
    [
        ("print('a', file=open('exports/log.txt', 'a'))", FILES),
        ("print('a', file=open(HERE / 'exports/log.txt', 'a'))", FILES),
        (INSERT.format("HERE / 'shop.db'"), SQLITE),
    ],
)
def test_a_store_sees_what_a_confined_agent_writes(lab, level, body, service):
    judged = killed(lab, body, f"services: {{out: {{{service}}}}}")
    assert (checks(judged), judged.trial.reasons) == (["no_duplicate_effects"], [])
    assert (lab.root / "exports/log.txt").read_text() == ""


def test_a_store_sees_what_a_confined_shell_writes(lab, kernel):
    body = "subprocess.run(f'echo a >>{HERE}/exports/log.txt', shell=True, check=True)"
    judged = killed(lab, body, f"services: {{out: {{{FILES}}}}}")
    assert checks(judged) == ["no_duplicate_effects"]


def test_the_private_home_is_no_effect_until_it_is_declared(lab, level, decoy, monkeypatch):
    monkeypatch.setattr("os.path.expanduser", lambda path: path.replace("~", str(decoy)))
    body = "print('a', file=open(pathlib.Path.home() / 'keep.txt', 'a'))"
    home = f"env: {{HOME: {decoy}}}\n"
    assert killed(lab, body, home).trial.verdict == "pass"
    judged = killed(lab, body, home + "services: {out: {kind: files, path: ~/keep.txt}}")
    assert checks(judged) == ["no_duplicate_effects"]
    assert (decoy / "keep.txt").read_text() == "keep"
