"""What tests of several packages share."""

import subprocess
import sys
import textwrap


def pursuant(*arguments, stdin="", cwd=None, env=None):
    """Run the real command."""
    return subprocess.run(
        [sys.executable, "-m", "pursuant", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=isinstance(stdin, str),
        cwd=cwd,
        env=env,
        timeout=120,
    )


def write(folder, files):
    """Write `{name: text}` into a folder, and return the folder."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return folder
