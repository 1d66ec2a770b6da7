import os
import subprocess

import pytest

from graphchaos.trial.shell import shell_script

AWKWARD = """/a b/it's "*" $HOME `id` \\ ; #"""


def printed(run, value):
    script, variables = shell_script(run, lambda _: value)
    done = subprocess.run(
        ["/bin/sh", "-c", script], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("value", [AWKWARD, "/plain", ""])
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("${tmp}", "<V>"),
        ("--db=${tmp}/x ${tmp}", "<--db=V/x><V>"),
        ('"a ${tmp} b"', "<a V b>"),
        ("'a ${tmp} b'", "<a V b>"),
        ("""'{"db": "${tmp}"}'""", '<{"db": "V"}>'),
        ('''"it's ${tmp}"''', "<it's V>"),
        ("it\\'s${tmp}", "<it'sV>"),
        ("'\\' ${tmp}", "<\\><V>"),
        ("""\"$(printf %s '${tmp}')" ${tmp}""", "<V><V>"),
        ("a # it's a comment\nprintf '<%s>' ${tmp}", "<a><V>"),
        ("$${NOT_SET:-x} ${tmp}", "<x><V>"),
    ],
)
def test_a_value_is_one_piece_of_text_however_it_is_quoted(words, expected, value):
    assert printed(f"printf '<%s>' {words}", value) == expected.replace("V", value)


def test_a_port_works_in_arithmetic():
    assert printed("printf %s $((${port} + 1))", "8000") == "8001"


def test_a_variable_of_the_users_is_not_written_into_the_script():
    script, variables = shell_script("KEY=${env.KEY} serve", lambda _: "sesame")
    assert "sesame" not in script
    assert list(variables.values()) == ["sesame"]
