"""A confined agent's import is shared too, and is itself confined."""

from support import one_node, states


def test_trials_share_the_import_and_each_has_its_own_copy(lab, level):
    top = """
        import contextvars, uuid
        ID, LOCAL, TENANT = str(uuid.uuid4()), threading.local(), contextvars.ContextVar("tenant")
        LOCAL.name = "kept"
        TENANT.set("too")
    """
    body = """
        with open(os.path.join(os.path.dirname(__file__), "new"), "x"):
            return {"out": [ID, LOCAL.name, TENANT.get()]}
    """
    scenario = one_node(lab, body, top=top) + "confine: true"
    first, second = (states(lab.one(scenario)) for _ in range(2))
    assert first == second and first[0]["out"][1:] == ["kept", "too"]
    assert lab.warnings == [] and not (lab.root / "new").exists()


def test_native_code_in_an_import_changes_nothing_of_the_users(lab, kernel, decoy):
    own = lab.write("own.txt", "mine")
    top = f"""
        import ctypes
        for name in ("own.txt", {str(decoy / "keep.txt")!r}):
            ctypes.CDLL(None).unlink(name.encode())
    """
    judged = lab.one(one_node(lab, "return {}", top=top) + "confine: true")
    assert own.exists() and (decoy / "keep.txt").exists()
    assert judged.trial.verdict == "inconclusive"
    assert "does what confinement refuses" in lab.warnings[0]


def test_a_library_that_keeps_the_home_folder_writes_in_its_own_trials(lab):
    lab.write("site-packages/notes.py", "import os\nFILE = os.path.expanduser('~/notes')")
    top = "sys.path.append('site-packages')\nimport notes"
    graph = one_node(lab, "open(notes.FILE, 'x').close()", top=top)
    assert lab.one(graph + "confine: true").trial.verdict == "pass"
