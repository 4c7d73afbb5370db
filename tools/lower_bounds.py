"""Print what pyproject.toml requires for an extra, or for "dependencies", at its lower bounds.

A requirement with no lower bound is an error, since nothing would test the versions that it allows.
"""

import sys
import tomllib
from pathlib import Path


def main(group: str) -> None:
    text = (Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8")
    project = tomllib.loads(text)["project"]
    groups = {"dependencies": project["dependencies"], **project["optional-dependencies"]}
    if group == "--list":
        print(*(name for name in groups if name not in ("test", "dev")))
        return
    for requirement in groups[group]:
        specifier, semicolon, marker = requirement.partition(";")
        if ">=" not in specifier:
            sys.exit(f"pyproject.toml: give {requirement!r} a lower bound")
        print(specifier.replace(">=", "==") + semicolon + marker)


if __name__ == "__main__":
    main(sys.argv[1])
