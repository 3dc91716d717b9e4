"""`glyphmatch form`: a first draft of a form's YAML file."""

import argparse
from pathlib import Path

from glyphmatch.errors import GlyphmatchError

_EXAMPLES = """example:
  glyphmatch form blank.pdf -o form.yaml
  glyphmatch read scans/ --form form.yaml -o rows.xlsx"""


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    template = Path(options.template).expanduser()
    output = Path(options.output or f"{template.stem}.yaml").expanduser()
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise GlyphmatchError(f"The form's file must end in .yaml, and {output} does not.")
    if output.exists():
        raise GlyphmatchError(f"{output} exists and may hold your edits; choose another name.")

    from glyphmatch.reading.layout.forms.draft import write_draft

    count, pictures = write_draft(template, output)
    print(f"Fields found: {count}, numbered in {', '.join(map(str, pictures))}")
    print(f"Next, in {output}, name the fields that you need and delete the rest.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="glyphmatch form",
        description="Find a form's boxes, combs and lines, and draft the file that names them.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("template", metavar="TEMPLATE", help="an image or PDF, at best a blank one")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE.yaml",
        help="the file to write, with a numbered picture beside it (default: named as TEMPLATE)",
    )
    return parser
