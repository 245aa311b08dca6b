"""The manual fits in one sitting, and its links lead somewhere."""
import re

from harness.system import ROOT

PAGES = [ROOT / "README.md", *(page for folder in ("docs", "proxy", "routing", "tests", "bench")
                               for page in (ROOT / folder).rglob("*.md") if ".pytest_cache" not in page.parts)]


def words(*pages):
    return sum(len(page.read_text().split()) for page in pages)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_what_a_user_has_to_read_is_short():
    optional = {"architecture", "benchmarks", "changelog"}
    assert words(ROOT / "README.md", *(page for page in ROOT.glob("docs/*.md") if page.stem not in optional)) <= 13000
    assert words(ROOT / "docs/benchmarks.md") <= 2000


def test_each_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    assert links
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not leads_somewhere(page, link)] == []
