"""A message in another language than the skills' gets no chance matches."""

import pytest
from pydantic_ai import Agent

from skillwheel import Skill, SkillsCapability, discover
from skillwheel.testing import ScriptedModel, call, tool_returns

ENGLISH = [
    Skill("pruning", "Prunes a neural network with the IST method.", "IST is iterative soft thresholding. DAS too."),
    Skill("pdf-tools", "Merges and splits the pages of documents."),
    Skill("slow-queries", "Finds out why a database query is slow."),
    Skill("pain-points", "Lists what customers complain about in the reviews.", "LA, DE and MI are the regions."),
    *(Skill(f"chore-{number}", f"Use this for the chore with the number {number}.") for number in range(40)),
]
GERMAN = Skill("abfragen", "Findet heraus, warum eine Datenbankabfrage langsam ist, und hilft mit dem Index.")


def first_request(skills, prompt, **options):
    capability = SkillsCapability(skills=skills, entry_points=False, menu_budget=300, **options)
    Agent(model := ScriptedModel(), capabilities=[capability]).run_sync(prompt)
    [(messages, info)] = model.requests
    return info.instructions, " ".join(str(part.content) for message in messages for part in message.parts)


@pytest.mark.parametrize(
    "prompt",
    [
        "Warum ist meine Abfrage so langsam?",
        "Was ist das?",
        "Größe ist 5",
        "Danke, das passt",
        "La factura de mi cliente no llega.",
        "你好吗？",
    ],
)
def test_chance_words_bring_no_shortlist(prompt):
    assert first_request(ENGLISH, prompt, autoload=True)[1] == first_request([], prompt)[1]


def test_a_products_name_is_shown_and_not_acted_on():
    said = first_request(ENGLISH, "Bitte füge diese drei PDF Tools zusammen, das ist dringend.", autoload=True)[1]
    assert "- pdf-tools:" in said and "pruning" not in said and "Instructions of" not in said


@pytest.mark.parametrize(
    "query",
    [
        "database query slow",
        "why is it slow",
        "slow",
        "soft thresholding",
        "split x^2 - 5x = y",
        "complain grumble moan gripe",
        "São Paulo customers",
        "shrink AI network",
        "summarize example.com reviews",
        "grumbles per the reviews",
        "Los Angeles Las Vegas reviews",
    ],
)
def test_keywords_in_the_librarys_language_match_as_before(query):
    registry = discover(skills=ENGLISH, entry_points=False)
    assert registry.shortlist(query) == registry.search(query) != []


def test_a_short_message_is_not_foreign_to_a_library_in_its_language():
    billing = Skill("buchhaltung", "Schreibt eine Rechnung und prüft die Beträge für den Kunden.")
    chores = [Skill(f"aufgabe-{n}", f"Erledigt die Aufgabe mit der Nummer {n} und meldet das.") for n in range(40)]
    registry = discover(skills=[billing, *chores], entry_points=False)
    assert not registry.is_foreign("Rechnung mit Skonto")
    assert registry.shortlist("Rechnung mit Skonto") == registry.search("Rechnung mit Skonto")


def test_a_skill_in_the_messages_language_is_found_among_others():
    registry = discover(skills=[*ENGLISH, GERMAN], entry_points=False)
    assert registry.shortlist("Warum ist meine Datenbankabfrage so lahm?") == [GERMAN]


@pytest.mark.parametrize(
    ("description", "advice"),
    [
        ("Use this for the monthly report.", "search in English"),
        (GERMAN.description, "search in German"),
        ("Prépare le rapport du mois pour les clients.", "search in French"),
        ("Genera el informe del mes para los clientes.", "search in Spanish"),
        ("为客户生成每月的报告。", "search in Chinese"),
        ("毎月の報告書を作ります。", "search in Japanese"),
        ("Создаёт отчёт для клиентов и отправляет его.", "search in Russian"),
        ("Laatii kuukausiraportin asiakkaille.", "the language that they are written in"),
    ],
)
def test_the_model_is_told_which_language_to_search_in(description, advice):
    assert advice in first_request([Skill(f"s{number}", description) for number in range(40)], "Hello.")[0]


def test_a_search_in_the_wrong_language_says_so():
    model = ScriptedModel(call("list_skills", query="Warum ist das so langsam?"))
    result = Agent(model, capabilities=[SkillsCapability(skills=ENGLISH, entry_points=False)]).run_sync("Go.")
    assert "search in English" in tool_returns(result.all_messages())[0].content


NAMED = [
    Skill("launch-plan", "Writes a plan for a launch, and reviews older plans.", "A plan has steps. Plans change."),
    Skill("images", "Builds small images with Docker."),
    Skill("pytest-patterns", "Speeds up a suite of tests."),
    Skill("reviewing", "Reads a pull request, and says what to change."),
    Skill("citations", "Formats references in the APA style."),
    Skill("cutting", "Cuts a video with ffmpeg."),
]


@pytest.mark.parametrize(
    ("message", "found"),
    [
        ("Necesito un plan de ventas para el próximo año.", []),
        ("Ich brauche einen Plan für das Wochenende.", []),
        ("Apa cara terbaik untuk menjual baju bekas?", []),
        ("wie mache ich mein abbild mit docker kleiner", ["images"]),
        ("Pourquoi est-ce que pytest est si lent chez moi ?", ["pytest-patterns"]),
        ("Kannst du dir bitte meinen pull request ansehen?", ["reviewing"]),
        ("Как обрезать видео через ffmpeg?", ["cutting"]),
    ],
)
def test_a_name_or_a_phrase_counts_and_a_word_of_both_languages_does_not(message, found):
    registry = discover(skills=[*ENGLISH, *NAMED], entry_points=False)
    assert [skill.name for skill in registry.shortlist(message)] == found
