"""The manual's examples work, and its links lead somewhere.

In the fenced blocks of README.md and docs/*.md:

- A `corepl` block, or one with no language that has a `mexpr`, is a whole model, and is
  type-checked. If its first line is `-- NAME.mc`, the page's commands can use that file.
- A `python` block is run, after those above it on its page. A `py` block is only parsed.
- In any other block, a line that starts with `corepl` or `$ corepl` is run, at a small size, in a
  copy of the repository's top folder, or of examples/applied if it names `../data`. One with a
  placeholder such as MODEL.mc is only parsed.
  Where compiling is slow, as SLOW says, its files are sought and its models type-checked.
"""

import ast
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import corepl
from corepl.cli.main import build_parser

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PLACEHOLDER = re.compile(r"\b[A-Z]{4,}\b")
SLOW = re.compile(r"phylogeny|tree|ancest|topics|--scheduler")
SMALL = {"--particles": 100, "--iterations": 20, "--runs": 2, "--accuracy": 1, "--ess": 20}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples_in(page):
    for language, text in FENCED.findall(page.read_text("utf-8")):
        if language == "corepl" or (not language and re.search(r"^mexpr\b", text, re.MULTILINE)):
            yield "model", text
        elif language in ("python", "py"):
            yield language, text
        else:
            lines = text.replace("\\\n", " ")
            for command in re.findall(r"^(?:\$ )?corepl (.*)", lines, re.MULTILINE):
                yield "command", re.split(r" [|>] ", command)[0]


def try_model(text):
    named = re.match(r"-- (\w+\.mc)\n", text)
    path = Path(named[1] if named else "unnamed.mc")
    path.write_text(text, "utf-8")
    corepl.check(path)


def try_command(command, cli):
    words = shlex.split(command, comments=True)
    arguments = build_parser(words).parse_args(words)
    if PLACEHOLDER.search(shlex.join(words)):
        return
    if any(SLOW.search(word) for word in words if "=" not in word):
        for entry in getattr(arguments, "data", []):
            value = entry.rpartition("=")[2]
            assert Path(value).exists() or not re.search(r"\.[a-z]+$", value), command
        words = ["check", *(word for word in words if word.endswith(".mc"))]
    elif words[0] in ("run", "compare"):
        words = [re.sub(r"^-p$", "--particles", word) for word in words]
        for flag, size in SMALL.items():
            if flag in words:
                words[words.index(flag) + 1] = size
            elif flag != "--runs" or words[0] == "compare":
                words += [flag, size]
    outcome = cli(*words)
    assert outcome.status == 0, f"corepl {command}\n{outcome.err}"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page))], ids=lambda page: page.name
)
def test_examples(page, cli):
    for folder in "examples", "tests/networks/files", "benchmarks/models":
        shutil.copytree(ROOT / folder, folder)
    names = {}
    for kind, text in examples_in(page):
        if kind == "model":
            try_model(text)
        elif kind == "command":
            with chdir("examples/applied" if "../data" in text else "."):
                try_command(text, cli)
        elif kind == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            ast.parse(text)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in readme] == []
