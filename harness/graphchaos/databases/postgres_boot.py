"""A program that makes a Postgres cluster and then becomes its server.

Both steps run under the guard, so that a harness killed during either leaves nothing.
"""

import os
import pwd
import signal
import subprocess
import sys


def _give_up_root(folder: str) -> None:
    """Postgres refuses to run as root."""
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    for path in (folder, os.path.join(folder, "password")):
        os.chown(path, account.pw_uid, account.pw_gid)
    os.setgroups([])
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def _boot(binaries: str, folder: str, user: str, *settings: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background job has it ignored.
    if os.geteuid() == 0:
        _give_up_root(folder)
    os.chdir(folder)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    env["LC_ALL"] = "C"
    initdb = [os.path.join(binaries, "initdb"), "-D", "data", "-U", user, "-E", "UTF8", "--no-sync"]
    login = ["--auth=scram-sha-256", "--pwfile=password"]
    if code := subprocess.call([*initdb, *login], env=env, stdout=subprocess.DEVNULL):
        sys.exit(code)
    server = os.path.join(binaries, "postgres")
    data = os.path.join(folder, "data")
    os.execve(server, [server, "-D", data, "--unix_socket_directories=", *settings], env)


if __name__ == "__main__":
    _boot(*sys.argv[1:])
