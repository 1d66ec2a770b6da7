"""A template's memory is arranged once it has forked often, and its forks see no difference."""

import asyncio
from types import SimpleNamespace

from graphchaos.processes.launcher import Launcher
from graphchaos.worker.base.heap import huge_pages
from support import one_node, states

SMAPS = b"""\
00100000-00900000 rw-p 00000000 00:00 0                          [heap]
Size:               8192 kB
Anonymous:          8000 kB
VmFlags: rd wr mr mw me ac
01000000-01800000 rw-p 00000000 00:00 0
Anonymous:            16 kB
02000000-02800000 rw-p 00001000 fe:00 77                         /lib/a name \xff.so
Anonymous:          8192 kB
03000000-03800000 r--p 00000000 00:00 0
Anonymous:          8192 kB
04000000-04200000 rw-p 00000000 00:00 0
Anonymous:          2048 kB
"""


def test_huge_pages_lie_wholly_inside_heaps_that_are_in_use():
    assert list(huge_pages(SMAPS, 2 << 20)) == [0x200000, 0x400000, 0x600000, 0x4000000]


def test_a_template_is_arranged_once_and_only_a_few_at_a_time(tmp_path):
    async def count():
        launcher = Launcher("spawn", str(tmp_path / "scratch"), print)

        def arranged(template):
            return [n for n in range(1, 30) if launcher._is_time_to_arrange(template)]

        templates = [SimpleNamespace(workers=0, is_open=True) for _ in range(6)]
        found = list(map(arranged, templates[:5]))
        templates[0].is_open = False
        found.append(arranged(templates[5]))
        await launcher.close()
        return found

    assert asyncio.run(count()) == [[12], [12], [12], [12], [], [12]]


def test_forks_hold_the_same_data_before_and_after(lab, monkeypatch):
    monkeypatch.setattr(lab.shared.launcher, "_is_time_to_arrange", lambda _: arranges)
    top = """
        import uuid, zlib
        ID = str(uuid.uuid4())
        BLOCKS = [bytearray(os.urandom(600 + n)) for n in range(4000)]
        del BLOCKS[::2]
    """
    body = """
        crc = zlib.crc32(b"".join(BLOCKS))
        for block in BLOCKS:
            block[:] = bytes(2 * len(block))
        return {"out": [ID, crc]}
    """
    scenario, seen = one_node(lab, body, top=top), []
    for arranges in (False, True, False):  # noqa: B007
        judged = lab.one(scenario)
        seen.append((judged.trial.verdict, states(judged)))
    assert seen == [("pass", seen[0][1])] * 3
