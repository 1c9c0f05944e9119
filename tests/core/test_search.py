import json
import os
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillwheel import Skill, TextIndex, discover, hookimpl
from skillwheel.testing import call
from support.agents import load, make_agent, play, seen
from support.environments import run
from support.skills import write_skill

SKILLS = [
    Skill("pdf-tools", "Merges and splits PDF documents.", "Rotate pages with qpdf."),
    Skill("sheets", "Edits spreadsheets. Do not use for PDF documents or merging them."),
    Skill("honyaku", "日本語の文書を英語に翻訳します"),
    Skill("tianqi", "查询城市天气预报"),
    Skill("cafe", "Finds a café nearby."),
]
REGISTRY = discover(skills=SKILLS, entry_points=False)


def names(registry, query):
    return [skill.name for skill in registry.search(query)]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("merging my pdfs", ["pdf-tools"]),
        ("rotate", ["pdf-tools"]),
        ("ROTATING a page", ["pdf-tools"]),
        ("rot", []),
        ("これを翻訳して", ["honyaku"]),
        ("北京天气怎么样", ["tianqi"]),
        ("CAFE\u0301", ["cafe"]),
        ('summary:* AND -("spreadsheet', ["sheets"]),
        ("what is the", []),
        ("", []),
    ],
)
def test_search(query, found):
    assert names(REGISTRY, query) == found


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters()))
def test_any_text_is_a_query(query):
    assert "cafe" in names(REGISTRY, f"{query} nearby")


def test_words_that_stand_together_count_for_more():
    apart = Skill("a", "Gardening.", "Compost: green bins, and brown tea leaves.")
    together = Skill("b", "Gardening.", "Compost: brown bins, and Green-tea leaves.")
    registry = discover(skills=[apart, together], entry_points=False)
    assert names(registry, "green tea") == ["b", "a"] and names(registry, "brown tea") == ["a", "b"]
    assert registry.search("green tea", limit=1) == [together]


def test_an_odd_form_of_a_common_word_is_no_strong_match():
    skills = [Skill(f"s{n}", "Kitchen.", "Make bread.") for n in range(9)]
    skills += [Skill("odd", "Kitchen.", "Making bread."), Skill("rare", "Kitchen.", "Make jam.")]
    (first, best), (_, second) = discover(skills=skills, entry_points=False).matches("jam for making", 2)
    assert first.name == "rare" and best > 5 * second


@pytest.mark.parametrize("size", [0, 1, 5, 100, 900, 1000])
def test_among_leaves_out_other_keys_and_keeps_the_scores(size):
    index = TextIndex({"text": 1}, ((str(n), {"text": "tea " * (n + 1) + "leaf " * (1000 - n)}) for n in range(1000)))
    everything = index.search("tea", 1000)
    at_random, worst = random.Random(size).sample(everything, size), everything[1000 - size :]
    for allowed in (dict(at_random), dict(worst)):
        found = index.search("tea", 10, among={*allowed, "unknown"})
        assert [score for _, score in found] == pytest.approx(sorted(allowed.values(), reverse=True)[:10])
        assert all(allowed[key] == pytest.approx(score) for key, score in found)


def test_matches_are_only_what_the_model_may_choose():
    class Pushy:
        @hookimpl
        def skillwheel_rank(self, scores):
            return {**scores, "cafe": 1000, "closed": 2000}

    closed = Skill("closed", "Merges PDF files.", frontmatter={"disable-model-invocation": True})
    for plugins in ([], [Pushy()]):
        registry = discover(skills=[*SKILLS, closed], entry_points=False, plugins=plugins)
        assert "closed" in names(registry, "pdf") and closed not in dict(registry.matches("pdf"))
        assert list(dict(registry.matches("pdf nearby", among=frozenset({"pdf-tools", "closed"})))) == [SKILLS[0]]


def crowd(count):
    rng = random.Random(count)
    return [Skill(f"skill-{n}", " ".join(f"w{rng.randrange(5000)}" for _ in range(52))) for n in range(count)]


@pytest.mark.parametrize(
    ("count", "most"), [(40, 24_000), (1000, 24_000), (1400, 24_000), (2000, 10_000), (10_000, 10_000)]
)
def test_the_first_request_is_bounded(count, most):
    skills = crowd(count)
    request = play(make_agent(skills=skills), prompt=skills[7].description).model.requests[0]
    tools = json.dumps([[t.name, t.description, t.parameters_json_schema] for t in request[1].function_tools])
    assert len(seen(request)) - len(skills[7].description) + len(tools) <= most
    assert f"- skill-7: {skills[7].description}" in seen(request)
    assert ("skill-39" in request[1].instructions) is (count == 40)


def test_each_turn_appends_its_own_shortlist_and_pins_stay():
    agent = make_agent(skills=[*crowd(2000), *SKILLS], pin="cafe")
    first = play(agent, load("pdf-tools"), prompt="merge a pdf")
    second = play(agent, prompt="edit a spreadsheet", message_history=first.all_messages())
    instructions = {request[1].instructions for result in (first, second) for request in result.model.requests}
    assert len(instructions) == 1 and "Finds a café" in instructions.pop()
    assert "- sheets:" not in seen(first.model.requests[0]) and "- sheets:" in seen(second.model.requests[0])
    assert first.all_messages_json().count(b"skillwheel.shortlist") == 1
    assert b"shortlist" not in play(agent, prompt="zzz").all_messages_json()


def test_a_skill_that_codex_settings_hide_is_in_no_shortlist_or_search(tmp_path):
    manual = {"agents/openai.yaml": "policy: {allow_implicit_invocation: false}"}
    write_skill(tmp_path, "launch", "Launches a rocket.", files=manual)
    write_skill(tmp_path, "paint", "Paints a rocket.")
    steps = call("list_skills", query="launch a rocket"), call("list_skills")
    text = seen(play(make_agent(tmp_path, menu_budget=0), *steps, prompt="launch a rocket").model.requests[-1])
    assert text.count("Paints a rocket.") == 3
    assert "Launches" not in text


def test_list_skills_pages_and_searches():
    steps = [call("list_skills", page=page) for page in (1, 2, 3, 4)] + [call("list_skills", query="pdf")]
    *pages, beyond, found = play(make_agent(skills=[*crowd(40), *SKILLS]), *steps).returns
    assert len({line for page in pages for line in page.content.splitlines() if line.startswith("- ")}) == 45
    assert "page 2" in pages[0].content and beyond.outcome == "failed" and found.content.startswith("- pdf-tools")


def test_prompt_for_any_framework():
    assert "relevant_skills" not in REGISTRY.prompt("pdf")
    first, *others = REGISTRY
    narrowed = REGISTRY.prompt(pinned=others, among=frozenset([first]))
    assert [name for name in REGISTRY if f"- {name}:" in narrowed] == [first]
    assert REGISTRY.prompt("pdf", budget=0).endswith(
        "- pdf-tools: Merges and splits PDF documents.\n</relevant_skills>"
    )


def test_a_ranking_plugin_reorders_and_a_broken_one_does_not():
    class Favourite:
        @hookimpl
        def skillwheel_rank(self, scores):
            return {**scores, "cafe": 1000, "unknown": 2000}

    class Broken:
        @hookimpl
        def skillwheel_rank(self):
            raise RuntimeError

    registry = discover(skills=SKILLS, entry_points=False, plugins=[Broken(), Favourite()])
    assert names(registry, "pdf") == ["cafe", "pdf-tools"]
    assert "Broken" in str(registry.diagnostics[0])


def test_semantic_ranking_finds_what_shares_no_word():
    registry = discover(skills=SKILLS, entry_points=False, semantic=True)
    found = names(registry, "where can I get an espresso")
    if registry.diagnostics:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the model could not be downloaded")
    assert found[0] == "cafe"
    assert names(registry, "photosynthesis in algae") == []


def test_without_its_model_semantic_ranking_leaves_the_keywords(tmp_path):
    from skillwheel.semantic import SemanticRanking

    registry = discover(skills=SKILLS, entry_points=False, plugins=[SemanticRanking(tmp_path)])
    assert names(registry, "pdf") == ["pdf-tools"] and registry.diagnostics


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLWHEEL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def library(tmp_path, cache):
    for number in range(150):
        write_skill(tmp_path / "skills", f"s{number}", f"About topic{number}.", f"Body word{number}.")
    time.sleep(0.05)
    return tmp_path / "skills"


def look(library, query):
    return [(skill.name, skill.description) for skill in discover(library, entry_points=False).search(query)]


def test_small_libraries_leave_no_cache(tmp_path, cache):
    write_skill(tmp_path / "skills", "one")
    assert look(tmp_path / "skills", "one")
    assert not (cache / "indexes").exists()


def test_the_cache_is_never_stale(library):
    assert look(library, "topic5") == [("s5", "About topic5.")]
    before = (library / "s5/SKILL.md").stat()
    write_skill(library, "s5", "About zebra5.", "Body zulu5.")
    os.utime(library / "s5/SKILL.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (library / "s6/SKILL.md").unlink()
    write_skill(library / "category", "new", "About yaks.")
    time.sleep(0.05)
    for _ in range(2):
        assert look(library, "topic5 word5 topic6") == []
        assert look(library, "zulu5") == [("s5", "About zebra5.")]
        assert look(library, "yak") == [("new", "About yaks.")]


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_cache_costs_only_time(library, cache, damage):
    right = look(library, "topic7 word8")
    for position in range(len([path for path in cache.rglob("*") if path.is_file()])):
        files = sorted((path for path in cache.rglob("*") if path.is_file()), key=lambda path: (path.suffix, path))
        path = files[position % len(files)]
        raw = path.read_bytes()
        if damage == "delete":
            path.unlink()
        else:
            path.write_bytes(raw[: len(raw) // 2] if damage == "cut" else raw.replace(b"7", b"9"))
        assert look(library, "topic7 word8") == right


def test_a_cache_that_cannot_be_written(library, cache):
    cache.write_text("a file is in the way")
    assert look(library, "topic7") == [("s7", "About topic7.")]


def test_concurrent_writers(library):
    code = """
import sys, pathlib, skillwheel
library, own = pathlib.Path(sys.argv[1]), sys.argv[2]
for turn in range(8):
    draft = library / f"s{own}" / "draft"
    draft.write_text(f"---\\nname: s{own}\\ndescription: mark{own}x{turn}\\n---\\n")
    draft.replace(draft.with_name("SKILL.md"))
    found = skillwheel.discover(library, entry_points=False).search(f"mark{own}x{turn} mark{own}x{turn - 1} topic99")
    assert sorted(skill.name for skill in found) == [f"s{own}", "s99"], found
"""
    with ThreadPoolExecutor() as pool:
        assert [done.stderr for done in pool.map(lambda n: run(sys.executable, "-c", code, library, n), range(4))] == [
            ""
        ] * 4


def test_only_what_changed_is_read_again(cache):
    texts, read = {str(n): f"word{n}" for n in range(100)}, []

    def index():
        return TextIndex.cached("notes", {"text": 1}, texts, lambda key: read.append(key) or {"text": texts[key]})

    index(), read.clear()
    texts["5"] = "changed"
    assert [key for key, _ in index().search("changed word5")] == ["5"] == read
    assert len(list(Path(cache, "indexes").glob("*/tmp*"))) == 1


def test_an_open_index_outlives_damage_to_the_cache(library, cache):
    registries = [discover(library, entry_points=False) for _ in range(2)]
    assert all(names(registry, "topic7") == ["s7"] for registry in registries)
    for path in cache.rglob("*"):
        if path.is_file():
            path.write_bytes(b"")
    assert all(names(registry, "word9") == ["s9"] for registry in registries)


NO_HOME = """
import os, pwd, sys
os.environ.pop("SKILLWHEEL_CACHE_DIR", None), os.environ.pop("XDG_CACHE_HOME", None), os.environ.pop("HOME")
pwd.getpwuid = {}.__getitem__
import skillwheel
assert all(folder.is_absolute() for folder in skillwheel.default_locations())
assert skillwheel.discover(sys.argv[1], entry_points=False).search("topic7")[0].name == "s7"
assert (skillwheel.cache_dir() / "indexes").is_dir() and skillwheel.cache_dir().parent.stat().st_mode & 0o77 == 0
print(skillwheel.cache_dir(), end="")
"""


@pytest.mark.skipif(os.name == "nt", reason="needs pwd")
def test_a_user_with_no_home_has_a_private_cache_until_exit(library):
    first, second = (run(sys.executable, "-c", NO_HOME, library, cwd=library).stdout for _ in range(2))
    assert first != second and not Path(first).parent.exists() and not (library / "~").exists()


FORKED = """
import os, signal, sys, skillwheel
registry = skillwheel.discover(sys.argv[1], entry_points=False)
registry.search("warm up")
if os.fork() == 0:
    signal.alarm(120)
    grown = registry.with_skill(skillwheel.Skill("late", "About yaks."))
    print(registry.search("word7")[0].name, grown.search("yak")[0].name)
    sys.exit()
os.wait()
print(registry.search("word8")[0].name)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_search_works_after_a_fork(library):
    assert run(sys.executable, "-c", FORKED, library).stdout.split() == ["s7", "late", "s8"]


@pytest.fixture
def image(library, cache, tmp_path, monkeypatch):
    """The library and its warm cache after a copy that kept no path, inode or time."""
    look(library, "warm")
    for folder in (library, cache):
        shutil.copytree(folder, tmp_path / "image" / folder.name, copy_function=shutil.copyfile)
        shutil.rmtree(folder)
    monkeypatch.setenv("SKILLWHEEL_CACHE_DIR", str(tmp_path / "image/cache"))
    return tmp_path / "image"


COUNT_WORK = """
import sys, tantivy, yaml, skillwheel
work = []
for module, name in ((yaml, "CBaseLoader"), (tantivy, "Document")):
    setattr(module, name, lambda *given, real=getattr(module, name), name=name: work.append(name) or real(*given))
found = skillwheel.discover(sys.argv[1], entry_points=False).search(sys.argv[2])
print(work.count("CBaseLoader"), work.count("Document"), *(skill.path for skill in found))
"""


def parsed_indexed_and_found(library, query):
    return run(sys.executable, "-c", COUNT_WORK, library, query).stdout.split()


def test_a_copied_cache_spares_all_parsing_and_indexing(image):
    for _ in range(2):
        assert parsed_indexed_and_found(image / "skills", "word7") == ["0", "0", str(image / "skills/s7/SKILL.md")]


def test_a_copied_cache_is_never_stale(image):
    write_skill(image / "skills", "s5", "About zebra5.", "Body zulu5.")
    found = parsed_indexed_and_found(image / "skills", "zulu5 topic5 word5 topic6")
    assert found[:2] == ["1", "1"] and len(found) == 4
    assert look(image / "skills", "topic5 word5") == []


def test_a_month_old_copy_is_not_cleared_while_it_is_read(library, cache):
    look(library, "warm")
    for path in (*cache.rglob("*"), *library.rglob("*")):
        os.utime(path, (0, 0))
    for _ in range(2):
        assert parsed_indexed_and_found(library, "zzz") == ["0", "0"]


def test_the_same_bytes_in_another_folder_are_another_skill(library):
    (library / "s5/SKILL.md").write_text("---\ndescription: About yaks.\n---\n")
    assert look(library, "yak") == [("s5", "About yaks.")]
    (library / "s5").rename(library / "s5b")
    assert look(library, "yak") == [("s5b", "About yaks.")]


def test_an_edit_between_discovery_and_search_is_not_kept_after_it_is_undone(library):
    registry = discover(library, entry_points=False)
    write_skill(library, "s5", "About topic5.", "Body zulu5.")
    assert names(registry, "zulu5") == ["s5"]
    write_skill(library, "s5", "About topic5.", "Body word5.")
    assert look(library, "zulu5") == [] and look(library, "word5") == [("s5", "About topic5.")]
