"""Sphinx configuration of the documentation site: `sphinx-build -W docs docs/_build`.

The pages are plain Markdown. This file adds what only the site has: the README as the home page, the
navigation from the README's tables of pages, and the reference pages under `reference/`.
"""

import importlib
import inspect
import re
import subprocess
import sys
from annotationlib import Format
from pathlib import Path

from pygments.lexers import TextLexer
from pygments.lexers.templates import SqlJinjaLexer
from sphinx.util import logging
from sphinx.util.typing import stringify_annotation

import polars_catenc as catenc
from polars_catenc._core.introspection import select_argument_entries

README = Path(__file__).parents[1] / "README.md"
PUBLIC_MODULES = ["", ".diff", ".report", ".sklearn", ".engines.sql.postgres"]
GENERATED_PAGES = {"Reference": ["reference/index", "reference/commands"]}
CLASS_NAMES = "|".join(name for name in catenc.__all__ if name[0].isupper())
CLASS_REFERENCE = re.compile(rf"(?<!`)`((?:{CLASS_NAMES})(?:\.\w+)?)`")
SHARED_OPTIONS = [
    select_argument_entries([name], [catenc.Encoding.__doc__]) + "\n" for name in catenc.Encoding.model_fields
]

project = "polars-catenc"
release = catenc.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
exclude_patterns = ["_build"]

myst_heading_anchors = 4
myst_disable_syntax = ["html_inline"]  # `<source>` in a command's help is a placeholder.
smartquotes_action = "D"  # Dashes only: quotation marks in docstrings delimit string values.
default_role = "code"  # Docstrings use single backticks, as Markdown does.
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_use_ivar = True
napoleon_use_rtype = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = html_copy_source = False
copybutton_exclude = ".gp, .go"  # prompts and output


def generate_home_page():
    """Return the README, and a navigation section for each `###` heading above a table of pages."""
    readme = README.read_text(encoding="utf-8")
    _, *sections = readme.partition("\n## Manual\n")[2].split("\n### ")
    toctrees = []
    for section in sections:
        caption = section.splitlines()[0]
        pages = re.findall(r"^\| \[(.+?)\]\(docs/(.+?)\.md\)", section, re.MULTILINE)
        entries = [f"{title} <{name}>" for title, name in pages] + GENERATED_PAGES.get(caption, [])
        toctrees += ["```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```"]
    rebased = re.sub(r"\]\((?!https?:|#)", "](../", readme).replace("](../docs/", "](")
    return "\n".join([rebased, *toctrees])


def generate_command_reference():
    command = [sys.executable, "-m", "typer", "polars_catenc.cli", "utils", "docs", "--name", "catenc"]
    markdown = subprocess.check_output([*command, "--title", "Command reference"], encoding="utf-8")
    # Typer truncates each summary in its list of commands, and leaves the flags in help texts unformatted.
    markdown = re.sub(r"\*\*Commands\*\*:.*?(?=^## )", "", markdown, flags=re.DOTALL | re.MULTILINE)
    return re.sub(r"(`+[^`]+`+)|--[a-z-]+", lambda match: match[1] or f"`{match[0]}`", markdown)


def generate_encoding_reference():
    return "".join(f"\n.. autoclass:: {encoding.__name__}\n" for encoding in catenc.METHODS.values())


def insert_generated_source(app, page_name, source):
    match page_name:
        case "index":
            app.env.note_dependency(README)
            source[0] = generate_home_page()
        case "reference/commands":
            app.env.note_reread()
            source[0] = generate_command_reference()
        case "reference/encodings":
            source[0] += generate_encoding_reference()
        case _:
            source[0] = source[0].replace("](../README.md", "](index.md")


def collapse_shared_options(app, object_type, name, value, options, lines):
    """Replace the options that a docstring inherits from `Encoding` with a link to that class."""
    if value is catenc.Encoding:
        return
    docstring = original = "\n".join(lines)
    for entry in SHARED_OPTIONS:
        docstring = docstring.replace(entry, "")
    if docstring != original:
        docstring = docstring.replace("\nArgs:\n", "\n`Encoding` describes the shared options.\n\nArgs:\n")
        lines[:] = docstring.replace("\nArgs:\n\n", "\n").split("\n")


def add_parameter_types(app, object_type, name, value, options, lines):
    """Take a class's types from its signature, because its annotations include pydantic's validators."""
    if object_type != "class":
        return
    for parameter in inspect.signature(value, annotation_format=Format.FORWARDREF).parameters.values():
        for index, line in enumerate(lines):
            if line.startswith(f":param {parameter.name}:"):
                annotation = stringify_annotation(parameter.annotation, "smart")
                lines.insert(index, f":type {parameter.name}: {annotation}")
                break


def link_class_names(app, object_type, name, value, options, lines):
    lines[:] = [CLASS_REFERENCE.sub(r":py:obj:`\1 <polars_catenc.\1>`", line) for line in lines]


def check_public_names(app, environment):
    """Warn of each exported name that no reference page documents."""
    documented = {name.rpartition(".")[2] for name in environment.domains.python_domain.objects}
    for suffix in PUBLIC_MODULES:
        module = importlib.import_module(f"polars_catenc{suffix}")
        for name in sorted(set(module.__all__) - documented):
            logging.getLogger(__name__).warning(f"{module.__name__}.{name} is not in docs/reference/.")


def setup(app):
    # The pages use the language names of git hosts, where `sql` includes dbt's Jinja.
    app.add_lexer("sql", SqlJinjaLexer)
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", insert_generated_source)
    app.connect("autodoc-process-docstring", collapse_shared_options, priority=0)  # before napoleon
    app.connect("autodoc-process-docstring", add_parameter_types)
    app.connect("autodoc-process-docstring", link_class_names)
    app.connect("env-check-consistency", check_public_names)
