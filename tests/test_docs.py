"""The examples in the manual and in docstrings run offline, each page in an empty folder."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from dataset_files import forbid_downloads

from glyphmatch.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def text_of(path):
    return (ROOT / path).read_text(encoding="utf-8")


PAGES = [p.relative_to(ROOT).as_posix() for p in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.glob("src/**/*.py")
    if ">>> " in text_of(path)
]
COMMANDS = {
    tuple(shlex.split(line.partition(" > ")[0], comments=True)[1:])
    for page in PAGES
    for block in SHELL_BLOCK.findall(text_of(page))
    for line in block.replace("\\\n", "").splitlines()
    if line.startswith("glyphmatch ")
}


@pytest.fixture(autouse=True)
def empty_folder_offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    forbid_downloads(monkeypatch)


@pytest.mark.parametrize("page", sorted(p for p in PAGES if PYTHON_BLOCK.search(text_of(p))))
def test_the_python_blocks_of_a_page_run_in_order(page):
    text, namespace = text_of(page), {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        # The padding gives a traceback the page's own line numbers.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, str(ROOT / page), "exec"), namespace)


@pytest.mark.parametrize("words", sorted(COMMANDS), ids=" ".join)
def test_the_options_of_each_command_exist(words, capsys):
    """The commands name files and datasets that only a user has, so they are only parsed."""
    command, *arguments = words
    if command != "evaluate":
        assert import_module(f"glyphmatch.cli.{command}")._parser().parse_args(arguments)
        return
    first_job = [re.sub(r"range\(.*", "1", a).partition(",")[0] for a in arguments if a != "-m"]
    assert main([command, *first_job, "--cfg", "job"]) == 0
    assert "dataset:" in capsys.readouterr().out


@pytest.mark.parametrize("module", sorted(MODULES))
def test_the_examples_in_docstrings_give_what_they_show(module):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(import_module(module), optionflags=flags, verbose=False)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for file, anchor in LINK.findall(prose):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
