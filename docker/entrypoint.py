"""Runs `chaos` as the owner of the mounted project, so that its run folders are not root's."""

import os
import sys
import tempfile

project = os.stat(".")
if os.getuid() == 0 and project.st_uid != 0:
    os.setgroups([])
    os.setgid(project.st_gid)
    os.setuid(project.st_uid)
    os.environ |= {"HOME": tempfile.mkdtemp(), "USER": "chaos"}
os.execv(sys.executable, [sys.executable, "-P", "-m", "graphchaos", *sys.argv[1:]])
