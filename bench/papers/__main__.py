"""Rerun both papers, and write docs/papers.md with its figures."""

from pathlib import Path

from bench.papers import filters, regression

DOCS = Path(__file__).parents[2] / "docs"
INTRODUCTION = """\
# The two papers, rerun

trimfit's methods come from two papers. `make papers` repeats their experiments through the public
API, adds trimfit's untuned default to each, and writes this page."""

sections = [module.write(DOCS / "papers") for module in (filters, regression)]
(DOCS / "papers.md").write_text("\n\n".join([INTRODUCTION, *sections]) + "\n", encoding="utf-8")
