"""The README's examples, as printed."""

import gzip
import re
import subprocess

import pytest

from support import PATIENCE, REPOSITORY, Daemons


def block(language: str, containing: str = "") -> str:
    readme = (REPOSITORY / "README.md").read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    return str(next(text for text in blocks if containing in text))


@pytest.mark.parametrize(
    "language, containing, interpreter",
    [("sh", "socat", ["bash", "-eo", "pipefail"]), ("python", "", ["/usr/bin/python3"])],
)
def test_a_client_from_the_readme_compresses_a_file(
    daemons: Daemons, language: str, containing: str, interpreter: list[str]
) -> None:
    daemon = daemons.create()
    daemon.write_config(f"socket: sock\nstate_dir: state\n{block('yaml')}")
    example = block(language, containing)
    (name,) = set(re.findall(r'file\\?": ?\\?"([^"\\]+)', example))
    file = daemon.folder / name
    assert file.is_relative_to(daemon.folder), "the example must not touch files elsewhere"
    file.write_bytes(b"text")
    daemon.start()
    printed = subprocess.check_output(
        [*interpreter, "-c", example],
        cwd=daemon.folder,
        env={"PATH": "/usr/bin:/bin", "JOBPOOL_SOCKET": str(daemon.socket)},
        timeout=PATIENCE,
    )
    assert b"succeeded" in printed
    assert gzip.decompress(file.with_name(name + ".gz").read_bytes()) == b"text"
