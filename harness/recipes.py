"""Commands as the manual prints them, so that tests run the very text that a reader would."""

import re
import textwrap

from .host import ROOT


def section_of(page: str, heading: str) -> str:
    section = re.search(rf"^#+ {heading}\n(.*?)(^#|\Z)", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert section, f"{page} has no heading {heading}"
    return section[1]


def steps_of(page: str, heading: str) -> list[dict[str, str]]:
    """The numbered steps under a heading. Each maps its commands to their comments."""
    steps = re.split(r"^\d+\. ", section_of(page, heading), flags=re.MULTILINE)[1:]
    return [commands_in(step) for step in steps]


def block_of(page: str, language: str) -> str:
    """The page's one block of code in that language."""
    [block] = re.findall(rf"```{language}\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    return textwrap.dedent(block)


def commands_in(text: str) -> dict[str, str]:
    code = "".join(re.findall(r"```sh\n(.*?) *```", text, re.DOTALL)).replace("\\\n", "")
    parts = (line.partition("# ") for line in code.splitlines())
    return {command.strip(): comment for command, _, comment in parts}
