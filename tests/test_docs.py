"""The manual's code blocks run and print the output that the pages show, and its relative links resolve.

The blocks of a page run in order, in one temporary directory that has copies of `examples/` and `sql/`:

- `python` blocks share one namespace. Each `bash` block is a new shell that must exit with status 0.
- A `text` block directly after either is its expected stdout and stderr, in which `...` matches any text.
- A block with `title="PATH"` after its language is written to that path instead of run.
- Other blocks do not run. Use `console` for commands, and `py` for Python, that need a server.

With `CATENC_UPDATE_DOCS=1`, the test replaces each output that differs with the actual output.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import polars_catenc as catenc
from polars_catenc.encodings import METHODS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INSTALL_PREFIX = re.compile(r"python3 -m venv \.venv && \.venv/bin/pip install .*? && \.venv/bin/")
CODE_BLOCK = re.compile(
    r'^```(?P<language>\w+)(?: title="(?P<path>[^"]+)")?\n(?P<code>.*?)^```$'
    r"(?:\n+```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
OUTPUT_SEPARATOR = "\x1e"


def find_code_blocks(page):
    return list(CODE_BLOCK.finditer(page.read_text(encoding="utf-8")))


def convert_to_python(block):
    """Return the Python statements that run `block`, or None if it does not run."""
    if block["path"]:
        return (
            f"_path = __import__('pathlib').Path({block['path']!r})\n"
            "_path.parent.mkdir(parents=True, exist_ok=True)\n"
            f"_path.write_text({block['code']!r}, encoding='utf-8')"
        )
    if block["language"] == "python":
        return block["code"]
    # The README's commands install first. Here the package is installed, and pytest is already running.
    command = INSTALL_PREFIX.sub("", block["code"])
    if block["language"] == "bash" and command.strip() != "pytest":
        return f"__import__('subprocess').run(['bash', '-euo', 'pipefail', '-c', {command!r}], check=True)"
    return None


def find_runnable_blocks(page):
    return [block for block in find_code_blocks(page) if convert_to_python(block)]


def run_blocks(blocks, directory):
    """Run `blocks` as one program in `directory`, and return the output of each without trailing spaces."""
    script = f"\nprint(end={OUTPUT_SEPARATOR!r})\n".join(map(convert_to_python, blocks))
    (directory / "page.py").write_text(script, encoding="utf-8")
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONUNBUFFERED": "1",
        "COLUMNS": "100",
    }
    process = subprocess.run(
        [sys.executable, "page.py"],
        cwd=directory,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stdout[-5000:]
    return [
        "".join(f"{line.rstrip()}\n" for line in output.strip("\n").splitlines())
        for output in process.stdout.split(OUTPUT_SEPARATOR)
    ]


def write_outputs(page, block_outputs):
    text = page.read_text(encoding="utf-8")
    for block, output in reversed(block_outputs):
        text = text[: block.start("output")] + output + text[block.end("output") :]
    page.write_text(text, encoding="utf-8")


@pytest.mark.parametrize("page", [*filter(find_runnable_blocks, PAGES)], ids=lambda page: page.name)
def test_code_blocks_print_the_documented_output(page, tmp_path):
    for directory in ("examples", "sql"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    blocks = find_runnable_blocks(page)
    mismatches = [
        (block, actual)
        for block, actual in zip(blocks, run_blocks(blocks, tmp_path), strict=True)
        if block["output"] is not None
        and not doctest.OutputChecker().check_output(block["output"], actual, doctest.ELLIPSIS)
    ]
    if os.environ.get("CATENC_UPDATE_DOCS"):
        write_outputs(page, mismatches)
    else:
        assert not mismatches, "\n".join(
            f"{block[0]}\nActual output:\n{actual}" for block, actual in mismatches
        )


def test_recipe_blocks_are_valid(tmp_path):
    blocks = [block for page in PAGES for block in find_code_blocks(page) if block["language"] == "toml"]
    recipes = [block["code"] for block in blocks if "[[encode]]" in block["code"]]
    assert recipes
    for code in recipes:
        (tmp_path / "recipe.toml").write_text(code, encoding="utf-8")
        assert len(catenc.Recipe.from_toml(tmp_path / "recipe.toml").encode) == code.count("[[encode]]")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_manual_lists_every_encoding_and_page():
    catalogue, readme = (
        (ROOT / name).read_text(encoding="utf-8") for name in ("docs/encodings.md", "README.md")
    )
    assert [name for name, encoding in METHODS.items() if f"`{encoding.__name__}" not in catalogue] == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
